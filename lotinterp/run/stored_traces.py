"""The traces of a run, and which of them are in force.

No trace is ever deleted. One is set aside when the study no longer asks for it, or when the file that
it came from is added again without it.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from lotinterp.damage import intact
from lotinterp.errors import InputError
from lotinterp.files import unique_name
from lotinterp.hashing import digest
from lotinterp.progress import counted, note
from lotinterp.run.folder import Run
from lotinterp.run.parts import read_part, read_parts, write_part
from lotinterp.run.scores import CARRIED
from lotinterp.sets import usable
from lotinterp.traces import LEADING, POSITIONS, content_digests, rows_as_json

GENERATED = "generated"
GENERATED_FILES = f"traces/{GENERATED}-*.parquet"
ADDED_FILES = "traces/added-*.parquet"
TRANSLATION_FILES = "translations/*/*.parquet"


def generated_id(slot_id: str, trace: Mapping[str, Any]) -> str:
    """A GPU may draw a slot otherwise the second time. With its content in the id, no score or state goes astray."""
    ids = xxhash.xxh3_64_hexdigest(trace["token_ids"].tobytes()) if "token_ids" in trace else None
    return f"{slot_id}-{digest(trace['thinking'], trace['answer'], ids)[:8]}"


def slot_ids(generated: pd.DataFrame) -> pd.Series:
    return generated["trace_id"].str.replace(r"-[^-]*$", "", regex=True)


def generated_traces(run: Run) -> pd.DataFrame:
    """Every trace that was generated here, in force or not. Where a slot was drawn twice, the first stands."""

    def read() -> pd.DataFrame:
        traces = read_parts(run.path.glob(GENERATED_FILES), run.on_damage)
        traces = traces if len(traces) else pd.DataFrame(columns=LEADING, dtype="str")
        repeated = slot_ids(traces).duplicated()
        return traces[~repeated] if repeated.any() else traces

    return run.read_once(GENERATED_FILES, read).copy(deep=False)


def usable_by_slot(generated: pd.DataFrame, include_unfinished: bool) -> dict[str, bool]:
    return dict(zip(slot_ids(generated), usable(generated, include_unfinished).tolist(), strict=True))


def files_from(source: Path) -> str:
    """The pattern of the parts that hold a source's traces."""
    return f"traces/added-*-{digest(str(source.resolve()))}.parquet"


def added_parts(run: Run) -> dict[Path, pd.DataFrame]:
    """Oldest first. The name ends in a hash of the source."""
    return dict(intact(run.path.glob(ADDED_FILES), read_part, run.on_damage))


def _asked_for(run: Run, generated: pd.DataFrame) -> list[pd.DataFrame]:
    """For each draw its traces, labelled as it labels them, by language, question and sample."""
    if generated.empty:
        return []
    keys = generated["trace_id"].str.split("-", expand=True)
    frames = []
    owners: dict[str, str] = {}
    for draw in run.record.draws:
        language_order = keys[0].map({recipe: rank for rank, recipe in enumerate(draw.recipes.values())})
        question_order = keys[1].map({question: rank for rank, question in enumerate(draw.questions)})
        order = pd.DataFrame({"l": language_order, "q": question_order, "s": generated["sample"]}).dropna()
        rows = order[order["s"] < draw.most_samples].sort_values(["l", "q", "s"]).index
        labels = keys[0].map({recipe: label for label, recipe in draw.recipes.items()})
        named = generated.assign(thinking_language=labels, model=draw.model, condition=draw.condition)
        named = named.loc[rows]
        # A trace that another condition shares is a row of each, and each row needs an id of its own.
        owner = named["trace_id"].map(lambda trace, own=draw.condition: owners.setdefault(trace, own))
        shared = named["trace_id"].where(owner == draw.condition, named["trace_id"] + f"@{draw.condition}")
        frames.append(named.assign(trace_id=shared))
    return frames


def load_traces(run: Run) -> tuple[pd.DataFrame, int]:
    """The traces in force, and how many others the run holds."""
    return in_force(run, generated_traces(run), added_parts(run))


def in_force(run: Run, generated: pd.DataFrame, parts: Mapping[Path, pd.DataFrame]) -> tuple[pd.DataFrame, int]:
    newest = {path.stem.rsplit("-", 1)[1]: frame for path, frame in parts.items()}
    frames = [frame for frame in [*_asked_for(run, generated), *newest.values()] if len(frame)]
    stored = {trace for frame in [generated, *parts.values()] for trace in frame["trace_id"]}
    if not frames:
        return pd.DataFrame(columns=LEADING, dtype="str"), len(stored)
    traces = pd.concat(frames, ignore_index=True)
    # A trace that was added again keeps its place, and takes its newest columns.
    latest = traces.drop_duplicates("trace_id", keep="last").set_index("trace_id")
    traces = latest.loc[traces["trace_id"].unique()].reset_index()
    traces = traces.astype({name: "Int64" for name in POSITIONS if name in traces})
    return traces, len(stored - set(traces["trace_id"]))


def required_traces(run: Run) -> pd.DataFrame:
    traces, _ = load_traces(run)
    if traces.empty:
        raise InputError(f"{run.path} holds no traces yet. Repeat the command that made it.")
    return traces


def add_traces(run: Run, traces: pd.DataFrame, source: Path | None = None) -> int:
    """Add checked traces to a run, and return how many were new. Adding the same again writes nothing."""
    generated, parts = generated_traces(run), added_parts(run)
    present, _ = in_force(run, generated, parts)
    refuse_changed(run.path, [generated, *parts.values()], traces)
    known = traces["trace_id"].isin(present["trace_id"])
    pattern = files_from(source or Path(unique_name()))
    earlier = [part for path, part in parts.items() if path.match(pattern)]
    dropped = set(earlier[-1]["trace_id"]) - set(traces["trace_id"]) if earlier else set()
    if known.all() and not dropped and (earlier or not source) and _same_columns(traces, present):
        return 0
    run.save()
    write_part(run.path / pattern.replace("*", unique_name()), traces)
    if dropped:
        note(f"{source} has changed: {counted(len(dropped), 'trace')} that it no longer holds set aside.")
    return int((~known).sum())


def _same_columns(traces: pd.DataFrame, present: pd.DataFrame) -> bool:
    columns = [name for name in traces if name not in CARRIED]
    stored = present.set_index("trace_id", drop=False).reindex(index=traces["trace_id"], columns=columns)
    return rows_as_json(stored) == rows_as_json(traces[columns])


def refuse_changed(holder: Path, held: Iterable[pd.DataFrame], traces: pd.DataFrame) -> None:
    """Activations and scores are found by trace_id, so an id must keep its content."""
    for stored in held:
        old = stored[stored["trace_id"].isin(traces["trace_id"])]
        new = traces.set_index("trace_id").loc[old["trace_id"]]
        for trace, before, after in zip(old["trace_id"], content_digests(old), content_digests(new), strict=True):
            if before != after:
                raise InputError(
                    f"{holder} already holds a trace {trace!r} with other text. "
                    "Give the changed trace another trace_id, or use another folder."
                )


def refuse_changed_prompts(holder: Path, held: pd.DataFrame, questions: pd.DataFrame) -> None:
    columns = ["question_id", "input_language", "prompt"]
    both = held[columns].drop_duplicates().merge(questions[columns].drop_duplicates(), on=columns[:2])
    if len(clashes := both[both["prompt_x"] != both["prompt_y"]]):
        raise InputError(
            f"{holder} holds another prompt under the question_id {clashes['question_id'].iloc[0]!r}. "
            "Give the new prompt its own id, or use another --out."
        )
