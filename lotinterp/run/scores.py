"""The scores of a run, one folder of Parquet parts for each scorer, and the columns by which traces carry them."""

import json
from typing import Any

import pandas as pd

from lotinterp.run.folder import Run
from lotinterp.run.parts import read_parts
from lotinterp.sets import MIXED_SET, POOL_SET
from lotinterp.settings import ScoreSettings
from lotinterp.traces import text_column

# For each metric that is scored on sets, the column of a members table that holds its score.
SCORE_COLUMN = {"distinct": "equivalence_class", "similarity": "cosines"}
# For each kind of score that belongs to one trace, its columns.
TRACE_SCORES = {
    "languages": ["thinking_detected", "answer_detected"],
    "quality": ["quality", "judgement"],
    "fluency": ["perplexity"],
}
SCORE_FILES = "scores/*/part-*.parquet"
_PREFIXES = {"": "", MIXED_SET: "mixed_"}


def _carried_names(metric: str, prefix: str) -> dict[str, str]:
    return {SCORE_COLUMN[metric]: prefix + SCORE_COLUMN[metric], "chain": f"{prefix}{metric}_chain"}


CARRIED = [
    *(name for names in TRACE_SCORES.values() for name in names),
    *(f"{metric}_scorer" for metric in SCORE_COLUMN),
    *(name for metric in SCORE_COLUMN for p in _PREFIXES.values() for name in _carried_names(metric, p).values()),
]


def read_scores(run: Run, kind: str) -> pd.DataFrame:
    """What the scorer in force has saved: rows of traces or, for a metric on sets, its members table."""
    if kind not in run.record.scorers:
        return pd.DataFrame()
    return read_parts((run.path / "scores" / run.record.scorers[kind].folder).glob("*.parquet"), run.on_damage)


def without_scores(run: Run, traces: pd.DataFrame, kind: str) -> pd.DataFrame:
    return traces[~traces["trace_id"].isin(read_scores(run, kind).get("trace_id", []))]


def measures_mixing(settings: ScoreSettings, traces: pd.DataFrame) -> bool:
    return settings.measures_mixing(
        bool(((traces["thinking_language"] == "") & (traces["input_language"] != "")).all())
    )


def _choice(description: dict[str, Any]) -> dict[str, Any]:
    return {key: description.get(key) for key in ("model", "equivalence", "threshold")}


def carried_choices(traces: pd.DataFrame, metric: str) -> dict[str, dict[str, Any]]:
    """For each value of the traces' column METRIC_scorer, the model and rule that it names."""
    return {text: _choice(json.loads(text)) for text in text_column(traces, f"{metric}_scorer").unique() if text}


def carried_scores(traces: pd.DataFrame, metric: str, choice: dict[str, Any]) -> pd.DataFrame:
    """The scores of this model and rule that a table of traces carries, as a members table."""
    agreeing = [text for text, theirs in carried_choices(traces, metric).items() if theirs == choice]
    rows, frames = traces[text_column(traces, f"{metric}_scorer").isin(agreeing)], []
    for name, prefix in _PREFIXES.items():
        names = _carried_names(metric, prefix)
        frame = rows.reindex(columns=["trace_id", *names.values()]).set_axis(["trace_id", *names], axis="columns")
        frames.append(frame.astype(object).assign(set=name))
    return pd.concat(frames, ignore_index=True).dropna(subset="chain")


def known_scores(run: Run, traces: pd.DataFrame, metric: str, choice: dict[str, Any]) -> pd.DataFrame:
    """The scores of this model and rule that came with the traces, and those that the run has saved."""
    in_force = metric in run.record.scorers and _choice(run.record.scorers[metric].model_dump()) == choice
    return pd.concat([carried_scores(traces, metric, choice), read_scores(run, metric) if in_force else None])


def carry_scores(run: Run, traces: pd.DataFrame) -> pd.DataFrame:
    """The traces with their newest scores as columns, in their own set and in the mixed set."""
    for kind, names in TRACE_SCORES.items():
        if len(rows := read_scores(run, kind)):
            traces = _join(traces, rows, {name: name for name in names})
    for metric in SCORE_COLUMN:
        if scorer := run.record.scorers.get(metric):
            members = known_scores(run, traces, metric, _choice(scorer.model_dump()))
            in_mixed, own = members["set"] == MIXED_SET, ~members["set"].isin([MIXED_SET, POOL_SET])
            for prefix, rows in zip(_PREFIXES.values(), (members[own], members[in_mixed]), strict=True):
                names_now = _carried_names(metric, prefix)
                traces = traces.drop(columns=list(names_now.values()), errors="ignore")
                traces = _join(traces, rows, names_now) if len(rows) else traces
            traces[f"{metric}_scorer"] = scorer.model_dump_json(exclude={"folder"}, exclude_none=True)
    return traces


def _join(traces: pd.DataFrame, scores: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    newest = scores.astype({"trace_id": "str"}).drop_duplicates("trace_id", keep="last").set_index("trace_id")
    newest = newest[list(names)].rename(columns=names).infer_objects()
    return traces.drop(columns=list(newest), errors="ignore").join(newest, "trace_id")


def with_scores(members: pd.DataFrame, scores: pd.DataFrame, metric: str) -> pd.DataFrame:
    """The members with the metric's column, which is missing where no valid score is known."""
    key, column = ["trace_id", "chain"], SCORE_COLUMN[metric]
    known = scores.reindex(columns=[*key, column]).astype(dict.fromkeys(key, "str"))
    return members.merge(known.drop_duplicates(key, keep="last"), on=key, how="left")
