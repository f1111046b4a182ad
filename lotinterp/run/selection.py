"""Which of a run's stored traces count, worked out from the requests and settings in force.

No trace is ever deleted. One that no request asks for is set aside, and comes back with its settings.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from lotinterp.damage import Damaged
from lotinterp.files import exists, listed
from lotinterp.hashing import digest
from lotinterp.run import format_2
from lotinterp.run.failures import slots_of, stored_failures
from lotinterp.run.folder import GENERATED_FILES, RunFolder
from lotinterp.run.parts import read_column, read_parts
from lotinterp.run.requests import GenerationRequest, Slot
from lotinterp.sets import usable
from lotinterp.traces import ARM, LEADING, POSITIONS, SPARE, among

IMPORTED_PREFIX = "traces/imported-"
# For a trace that a second condition shares, the id of the first one's row.
COPY_OF = "copy_of"


def generated_id(slot: Slot, trace: Mapping[str, Any]) -> str:
    """Sampling on a GPU is not deterministic, so the id includes a content hash."""
    ids = xxhash.xxh3_64_hexdigest(trace["token_ids"].tobytes()) if "token_ids" in trace else None
    return "-".join([*map(str, slot), digest(trace["thinking"], trace["answer"], ids)[:8]])


def generated_traces(folder: RunFolder) -> pd.DataFrame:
    """Every trace that was generated here, in force or not. Where a slot was drawn twice, the first stands."""

    def read(paths: list[Path]) -> pd.DataFrame:
        traces = read_parts(paths, folder.on_damage, format_2.upgraded_traces)
        traces = (
            traces if len(traces) else pd.DataFrame(columns=[*LEADING, "settings_hash", "prompt_hash"], dtype="str")
        )
        repeated = traces.duplicated(list(Slot._fields))
        return traces[~repeated].reset_index(drop=True) if repeated.any() else traces

    return folder.read_once(GENERATED_FILES, lambda: listed(folder.path, GENERATED_FILES), read).copy(deep=False)


def includes_unfinished(folder: RunFolder) -> bool:
    return folder.section("score").get("include_unfinished", False)


def usable_by_slot(generated: pd.DataFrame, folder: RunFolder) -> dict[Slot, bool]:
    return dict(zip(slots_of(generated), usable(generated, includes_unfinished(folder)).tolist(), strict=True))


def drawn_slots(folder: RunFolder, *, with_failures: bool = True) -> dict[Slot, bool]:
    """Every slot that was drawn, and whether its trace is usable."""
    drawn = usable_by_slot(generated_traces(folder), folder)
    failures = slots_of(stored_failures(folder)) if with_failures else []
    return drawn | {slot: False for slot in failures if slot not in drawn}


def failures_in_force(folder: RunFolder, requests: Iterable[GenerationRequest]) -> pd.DataFrame:
    """A row for each sample that these requests ask for, and that failed."""
    columns = [*ARM, "question_id", "thinking_language", "input_language", "sample", "prompt", "cause"]
    if (stored := stored_failures(folder)).empty:
        return pd.DataFrame(columns=columns)
    known, succeeded = drawn_slots(folder), drawn_slots(folder, with_failures=False)
    rows = dict(zip(slots_of(stored), stored.to_dict("records"), strict=True))
    asked = {
        (request.arm, slot): rows[slot] | dict(zip(ARM, request.arm, strict=True)) | {"thinking_language": label}
        for request in requests
        for label, slot, _ in request.slots(known)
        if slot in rows and slot not in succeeded
    }
    return pd.DataFrame(asked.values(), columns=columns)


def traces_in_force(folder: RunFolder) -> pd.DataFrame:
    """Without their scores."""
    generated = generated_traces(folder)
    asked = _generated_in_force(folder, generated)
    # A table that was made from this run's own traces adds columns to them, and does not keep them in force.
    set_aside = generated["trace_id"][~among(generated["trace_id"], asked["trace_id"])]
    tables = (folder.table(source.table) for source in folder.requests.sources)
    imported = [table[~among(table["trace_id"], set_aside)] for table in tables if table is not None]
    if not (frames := [frame for frame in [asked, *imported] if len(frame)]):
        return pd.DataFrame(columns=LEADING, dtype="str")
    traces = pd.concat(frames, ignore_index=True)
    if not traces["trace_id"].is_unique:
        # A trace that a later source also has keeps its place, and takes that source's columns.
        latest = traces.drop_duplicates("trace_id", keep="last").set_index("trace_id")
        traces = latest.loc[traces["trace_id"].unique()].reset_index()
    return traces.astype({name: "Int64" for name in POSITIONS if name in traces})


def stored_ids(folder: RunFolder) -> set[str]:
    """The ids of all the traces on disk, in force or not."""
    imported = listed(folder.path, f"{IMPORTED_PREFIX}*.parquet") + listed(folder.path, format_2.ADDED_FILES)
    return set(generated_traces(folder)["trace_id"]).union(*(read_column(path, "trace_id") for path in imported))


def count_set_aside(folder: RunFolder, in_force: pd.DataFrame) -> int:
    return len(stored_ids(folder) - set(in_force["trace_id"]))


def _generated_in_force(folder: RunFolder, generated: pd.DataFrame) -> pd.DataFrame:
    """By request, language, question and sample, and labelled as the requests label them."""
    known = drawn_slots(folder)
    rows = dict(zip(slots_of(generated), range(len(generated)), strict=True))
    chosen = pd.DataFrame(
        [
            (rows[slot], label, *request.arm, spare)
            for request in folder.requests.generation
            for label, slot, spare in request.slots(known)
            if slot in rows
        ],
        columns=["row", "thinking_language", *ARM, SPARE],
    )
    if chosen.empty:
        return generated.iloc[:0]
    # Where the requests of one condition overlap, the last one's labels count.
    rules = {"thinking_language": "last", "model": "last", SPARE: "all"}
    chosen = chosen.groupby(["row", "condition"], sort=False).agg(rules).reset_index()
    traces = generated.iloc[chosen["row"]].reset_index(drop=True).assign(**chosen.drop(columns="row"))
    if (shared := chosen["row"].duplicated()).any():
        traces[COPY_OF] = traces["trace_id"].where(shared)
        traces["trace_id"] = traces["trace_id"].mask(shared, traces["trace_id"] + "@" + traces["condition"])
    frozen = traces.filter(regex=f"^{format_2.FROZEN}")
    traces = _normalised(traces.drop(columns=frozen.columns))
    facts = _facts(folder, traces, frozen.rename(columns=lambda name: name.removeprefix(format_2.FROZEN)))
    facts = facts.drop(columns=traces.columns, errors="ignore")
    return pd.concat([traces[LEADING], facts, traces.drop(columns=LEADING)], axis="columns")


def _normalised(traces: pd.DataFrame) -> pd.DataFrame:
    """Columns, their order and their dtypes must not depend on the traces that are set aside."""
    traces = traces.dropna(axis="columns", how="all").infer_objects()
    whole = [name for name, column in traces.select_dtypes("number").items() if (column.dropna() % 1 == 0).all()]
    traces = traces.astype({name: "Int64" if traces[name].hasnans else "int64" for name in whole})
    return traces[[*LEADING, *sorted(traces.columns.drop(LEADING))]]


def _facts(folder: RunFolder, traces: pd.DataFrame, frozen: pd.DataFrame) -> pd.DataFrame:
    """Each trace's gold and other columns of its question, from the latest request that has the question."""
    found = []
    for arm, left in traces["prompt_hash"].groupby([traces[name] for name in ARM], sort=False):
        for request in reversed([request for request in folder.requests.generation if request.arm == arm]):
            own = left[left.isin(request.questions)]
            if request.facts and len(own) and (table := _fact_table(folder, request)) is not None:
                found.append(table.loc[own].set_axis(own.index))
                left = left.drop(own.index)
        if len(left):
            found.append(frozen.loc[left.index].dropna(axis="columns", how="all"))
    return pd.concat(found).sort_index()


def _fact_table(folder: RunFolder, request: GenerationRequest) -> pd.DataFrame | None:
    if (table := folder.table(str(request.facts))) is not None:
        return table.set_index("prompt_hash")
    if not exists(path := folder.path / str(request.facts)):
        folder.on_damage(Damaged(path, "it is missing"))
    return None
