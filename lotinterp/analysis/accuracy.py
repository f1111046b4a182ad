"""How often a model answers, and how often it is right."""

from collections.abc import Sequence

import pandas as pd

from lotinterp.analysis.bootstrap import mean_intervals, named, percentages
from lotinterp.errors import InputError
from lotinterp.sets import set_labels
from lotinterp.tasks.checking import VERDICTS, check_answers
from lotinterp.traces import is_missing, refuse_pooling, text_column

_TRUTHS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}


def _given_verdicts(column: pd.Series) -> pd.Series:
    text = column.astype(object).map(lambda value: "" if is_missing(value) else str(value).strip().lower())
    if (unknown := ~text.isin(["", *_TRUTHS])).any():
        row = unknown.idxmax()
        raise InputError(f"traces, row {row}: given_correct must be true, false or missing, not {column[row]!r:.60}.")
    return text.map(_TRUTHS).astype("float64")


def is_right(verdicts: pd.Series) -> pd.Series:
    """1 or 0, and missing where there is no verdict."""
    return (verdicts == "right").astype("float64").where(verdicts.notna())


def _is_valid(finish: pd.Series) -> pd.Series:
    """A file with no closing markers does not tell whether a trace finished."""
    return (finish == "stop").astype("float64").where(finish != "unsplit")


def validity(traces: pd.DataFrame, by: str) -> pd.DataFrame:
    """For each value of `by`, how its traces finished, and the percentage that did so by themselves."""
    groups = set_labels(traces, by)
    counts = pd.crosstab(groups, traces["finish"]).reindex(groups.unique())
    valid = named(percentages(_is_valid(traces["finish"]), groups, traces["question_id"]), "validity")
    table = pd.concat([counts.sum(axis="columns").rename("traces"), counts, valid], axis="columns")
    return table.rename_axis("language")


def accuracy(traces: pd.DataFrame, by: str | Sequence[str]) -> pd.DataFrame:
    """For each group of `by`, accuracy and validity from 0 to 100, their intervals, and the counts behind them.

    Accuracy is over all traces that have a gold, finished or not. Validity is the share that stopped by themselves;
    an `unsplit` trace does not record that, so it is left out. Columns joined from `check_answers` are reused.
    """
    names = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    if not names or traces.empty:
        raise InputError("Accuracy needs some traces, and at least one column to group them by.")
    traces = traces.reset_index(drop=True)
    refuse_pooling(traces, names)
    labels = pd.DataFrame({name: set_labels(traces, name) for name in names})
    groups = labels.groupby(names, sort=False).ngroup()
    checked = "extracted" in traces and "verdict" in traces and traces["verdict"].dropna().isin(VERDICTS).all()
    verdicts = (traces if checked else check_answers(traces))["verdict"].astype("str")
    right = is_right(verdicts)
    finish, has_gold = text_column(traces, "finish").replace("", "stop"), text_column(traces, "gold").str.strip() != ""
    shares = {
        "accuracy": right,
        "validity": _is_valid(finish),
        "answered": (verdicts != "no answer").astype("float64").where(verdicts.notna()),
    }
    counts = {
        **{verdict.replace(" ", "_"): verdicts == verdict for verdict in VERDICTS},
        "no_gold": verdicts.isna() & ~has_gold,
        "unreadable_gold": verdicts.isna() & has_gold,
        "unsplit": finish == "unsplit",
        "traces": pd.Series(True, index=traces.index),
    }
    if "given_correct" in traces:
        given = shares["given_accuracy"] = _given_verdicts(traces["given_correct"])
        counts |= {"given": given.notna(), "disagreements": (given - right).abs() == 1}
    if "question_id" not in traces:
        raise InputError("The traces have no column 'question_id', and questions are what the intervals resample.")
    intervals = [named(percentages(values, groups, traces["question_id"]), name) for name, values in shares.items()]
    table = pd.concat([*intervals, pd.DataFrame(counts).groupby(groups).sum()], axis="columns").sort_index()
    return table.set_axis(labels[~groups.duplicated()].infer_objects().set_index(names).index)


def paired_gains(checked: pd.DataFrame, baseline: pd.DataFrame, by: str) -> pd.DataFrame:
    """Accuracy minus a baseline's, in points, on the questions that both have. The last row is over all groups."""

    def by_question(traces: pd.DataFrame) -> pd.Series:
        right = 100 * is_right(traces["verdict"])
        return right.groupby([traces["question_id"], set_labels(traces, by)]).mean()

    gains = (by_question(checked) - by_question(baseline)).unstack()
    overall = mean_intervals(gains.sum(axis="columns").to_frame(), gains.count(axis="columns").to_frame())
    return named(pd.concat([mean_intervals(gains), overall.set_axis(["(all)"])]), "gain")
