"""When the answer is settled: how the answers after thinking that was cut short compare with the final ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from lotinterp.analysis.accuracy import is_right
from lotinterp.analysis.bootstrap import named, percentages, trace_means
from lotinterp.analysis.results import Absent, ArmResults
from lotinterp.analysis.table_result import TableResult
from lotinterp.errors import InputError
from lotinterp.run.reading import RunLike, open_run
from lotinterp.sets import language_column, set_labels
from lotinterp.tasks.checking import can_be_checked, check_table
from lotinterp.traces import without_spares


@dataclass(frozen=True, eq=False, repr=False)
class Settling(TableResult):
    # By language and `cut_at`, in percent: `agreement` with the final answer and, with golds, `accuracy`.
    curves: pd.DataFrame
    # By language, `settled_at`: the mean, in percent of the thinking, of the first cut from which on a trace's answer
    # is its final one. A trace whose last cut still disagrees counts as 100.
    summary: pd.DataFrame
    # The same points, with a row for each question and a column for each language.
    by_question: pd.DataFrame
    # The traces that lack a cut, or a final answer to agree with.
    left_out: int

    def shown(self) -> tuple[str, pd.DataFrame]:
        return f"Where the answer is settled, in % of the thinking. {self.left_out:,} traces left out", self.summary


def settling(run: RunLike) -> Settling:
    """How early each language's answers are settled, from continuations that close the thinking at several cuts.

    Args:
        run: A run with such continuations, or a view of one model.
    """
    arms = closed_arms([ArmResults(view) for view in open_run(run).require_traces().arms])
    if len({arm.view.chosen["model"] for arm in arms}) > 1:
        raise InputError("This would pool several models. Choose one with lot.open_run(path).select(model=...).")
    return settling_of(arms)


def closed_arms[Arm: ArmResults](arms: Sequence[Arm]) -> list[Arm]:
    return [
        arm
        for arm in arms
        if arm.continuation.get("close_at_cut") and not arm.continuation.keys() & {"insert", "switch_to"}
    ]


def _answers(traces: pd.DataFrame) -> pd.DataFrame:
    """What each answer says, as it is read against a gold or else as its text. Missing where it says nothing."""
    said = traces["answer"].str.casefold().str.strip().str.rstrip(".。!").replace("", None)
    if not (has_gold := can_be_checked(traces)).any():
        return pd.DataFrame({"said": said, "right": float("nan")})
    checked = check_table(traces)
    # Two right answers agree, however each is written.
    read = (
        checked["extracted"]
        .astype("str")
        .mask(checked["verdict"] == "right", "(right)")
        .mask(checked["verdict"] == "no answer")
    )
    return pd.DataFrame(
        {"said": read.where(has_gold & checked["verdict"].notna(), said), "right": is_right(checked["verdict"])}
    )


def settling_of(arms: Sequence[ArmResults]) -> Settling:
    if not arms:
        raise Absent("No traces were cut and closed. Continue some with --cut-at SHARE --close-at-cut.")
    if len({arm.continuation.get("continue_from") for arm in arms}) > 1:
        raise Absent("The closed traces continue several conditions, which would be pooled. Give each its own run.")
    cuts = without_spares(pd.concat([arm.traces for arm in arms], ignore_index=True))
    whole = cuts.drop_duplicates("source_trace_id")
    whole = whole.assign(answer=whole["source_answer"].fillna(""), finish=whole["source_finish"], cut_at=1.0, sample=0)
    rows = pd.concat([cuts[cuts["cut_at"] < 1], whole], ignore_index=True)
    rows = rows.assign(**_answers(rows), language=set_labels(rows, language_column(rows)))
    final = rows["source_trace_id"].map(rows[rows["cut_at"] == 1].set_index("source_trace_id")["said"])
    # A cut that a trace lacks, as after an edit or a failed request, says nothing of its answer there.
    tried = {by: rows.groupby(by)["cut_at"].transform("nunique") for by in ("source_trace_id", "language")}
    final = final.where(tried["source_trace_id"] == tried["language"])
    rows["agrees"] = (rows["said"] == final).astype("float64").where(final.notna())
    measures = {"agreement": "agrees"} | ({"accuracy": "right"} if rows["right"].notna().any() else {})
    curves = {
        cut: pd.concat(
            [
                named(percentages(own[column], own["language"], own["question_id"]), name)
                for name, column in measures.items()
            ],
            axis="columns",
        )
        for cut, own in rows.groupby("cut_at")
    }
    # With several samples at a cut, the answer is settled there if most of them are the final one.
    agrees = rows.groupby(["source_trace_id", "cut_at"])["agrees"].mean().dropna() > 0.5
    if agrees.empty:
        raise Absent("None of the continued traces has every cut and a final answer that can be read.")
    stays = agrees[::-1].groupby("source_trace_id").cummin()
    points = 100 * stays[stays].reset_index().groupby("source_trace_id")["cut_at"].min()
    about = rows.drop_duplicates("source_trace_id").set_index("source_trace_id")
    means = trace_means(points.reindex(about.index), about["language"], about["question_id"])
    by_question = points.groupby([about["question_id"], about["language"]]).mean().unstack()
    summary = named(means, "settled_at").assign(questions=means["questions"]).rename_axis("language")
    return Settling(
        pd.concat(curves, names=["cut_at", "language"]).swaplevel(), summary, by_question, len(about) - len(points)
    )
