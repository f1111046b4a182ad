"""The metrics of scored sets, compared across sets."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from lotinterp.analysis.bootstrap import mean_intervals, named
from lotinterp.analysis.pluralism import NEEDS_OPTIONS, pluralism
from lotinterp.control_groups import is_control
from lotinterp.run.set_scores import SCORE_COLUMN
from lotinterp.sets import MIXED_SET, full_sets


class Metric(NamedTuple):
    name: str
    # 1 if it rises with diversity, -1 if it falls, and 0 if it measures something else.
    direction: int
    # Why it can be absent, where scoring again would not help.
    needs: str = ""


# Findings rest on the first that a run has.
METRICS = {
    "distinct": Metric("Distinct", 1),
    "expected_distinct": Metric("Expected Distinct", 1),
    "vendi": Metric("Vendi score", 1),
    "similarity": Metric("Similarity", -1),
    "pluralism": Metric("Pluralism", 1, NEEDS_OPTIONS),
    "quality": Metric("Quality", 0),
}


def vendi_score(cosines: Sequence[Any]) -> float:
    """The exponential of the entropy of the eigenvalues of K / n. Each row of K is needed up to the diagonal."""
    kernel = np.eye(len(cosines))
    for place, row in enumerate(cosines):
        kernel[place, :place] = row[:place]
    return float(np.exp(special.entr(np.linalg.eigvalsh(kernel / len(kernel), "L").clip(min=0)).sum()))


def expected_distinct(members: pd.DataFrame, size: int) -> pd.DataFrame:
    """The mean Distinct of all subsets of `size` members, by question and set. Missing for a set that has fewer."""
    counts = members.groupby(["question_id", "set", "equivalence_class"], sort=False).size()
    totals = counts.groupby(["question_id", "set"], sort=False).transform("sum")
    # The chance that a subset misses a class, as a product, since binomial coefficients overflow.
    drawn = np.arange(size)
    others, left = (
        (own.to_numpy()[:, None] - drawn).clip(min=least) for own, least in ((totals - counts, 0), (totals, 1))
    )
    present = pd.Series(1 - (others / left).prod(axis=1), counts.index).where(totals >= size)
    return (100 * present.groupby(["question_id", "set"], sort=False).sum(min_count=1) / size).unstack()


def per_question(members: pd.DataFrame, traces: pd.DataFrame, metric: str, subset_size: int = 2) -> pd.DataFrame:
    """A metric with a row for each question and a column for each set. All but the Vendi score run from 0 to 100.

    For a metric that compares answers, `members` must hold the scores.
    """
    keys = [members["question_id"], members["set"]]
    if metric == "expected_distinct":
        return expected_distinct(members, subset_size)
    if metric == "vendi":
        return members["cosines"].groupby(keys, sort=False).apply(lambda rows: vendi_score(rows.tolist())).unstack()
    if metric == "distinct":
        grouped = members[SCORE_COLUMN[metric]].groupby(keys, sort=False)
        return (100 * grouped.nunique() / grouped.size()).unstack()
    if metric == "similarity":
        # Each member's cosines to those before it are every pair once, and no answer with itself.
        earlier = [np.sum(row[:place]) for row, place in zip(members["cosines"], members["position"], strict=True)]
        sums = pd.Series(earlier, index=members.index, dtype="float64").groupby(keys, sort=False).sum()
        return (100 * sums / members["position"].groupby(keys, sort=False).sum()).unstack()
    if metric == "pluralism":
        return pluralism(members, traces)["pluralism"].unstack()
    quality = members["trace_id"].map(traces.set_index("trace_id")["quality"]).astype("float64")
    return quality.groupby(keys, sort=False).mean().unstack()


def counted_sets(members: pd.DataFrame, metric: str, size: int) -> pd.DataFrame:
    """Only expected Distinct can use a set that lacks some of its answers."""
    return members if metric == "expected_distinct" else full_sets(members, size)


def published_similarity(members: pd.DataFrame) -> pd.DataFrame:
    """Similarity as Xu and Zhang's tables have it: the mean of the members' whole rows, diagonal included."""
    rows = members["cosines"].map(np.mean).astype("float64")
    return 100 * rows.groupby([members["question_id"], members["set"]], sort=False).mean().unstack()


def compared_questions(table: pd.DataFrame, questions: str) -> pd.DataFrame:
    """Sets lose different questions, and those that they lose are not typical. A control costs no language any."""
    table = table.dropna(axis="columns", how="all")
    return table.dropna(subset=[name for name in table if not is_control(name)]) if questions == "common" else table


def across_conditions(table: pd.DataFrame, questions: str) -> pd.DataFrame:
    """`compared_questions`, without the sets that mostly failed, as at a high temperature. They would leave none."""
    counts = table.count()
    return compared_questions(table.loc[:, 2 * counts >= counts.max()] if questions == "common" else table, questions)


def diversity_table(
    values: Mapping[Any, pd.DataFrame], sets: Sequence[Any], questions: str, versus: Any = None, seed: int = 0
) -> pd.DataFrame:
    """For each set its metrics, from `per_question`, with intervals and the paired gain over the set `versus`."""
    columns = []
    counts: dict[str, pd.Series] = {}
    for metric, table in values.items():
        compared = compared_questions(table, questions)
        intervals = mean_intervals(compared, seed=seed)
        columns.append(named(intervals, metric))
        if versus in compared:
            gains = compared.sub(compared[versus], axis="index")
            columns.append(named(mean_intervals(gains, seed=seed), f"{metric}_gain"))
        used = intervals["questions"].reindex(sets, fill_value=0)
        if not counts:
            counts = {"questions": used, "complete_questions": table.count().reindex(sets, fill_value=0)}
        elif not used.equals(counts["questions"]):
            counts[f"{metric}_questions"] = used
    return pd.concat(columns, axis="columns").reindex(sets).assign(**counts)


def against_mixed(table: pd.DataFrame, anchor: Any, questions: str, *, higher_is_better: bool) -> pd.DataFrame:
    """Mixed sampling beside the anchor, the mean of the other languages and the best one, with its paired gains."""
    compared = compared_questions(table, questions)
    single = compared.drop(columns=MIXED_SET)
    best = single.mean().idxmax() if higher_is_better else single.mean().idxmin()
    tied = ", ".join(map(str, single.columns[np.isclose(single.mean(), single[best].mean())]))
    rivals = {str(anchor): single[anchor]} if anchor in single else {}
    if len(others := single.columns.difference([anchor])):
        rivals["mean of the other languages"] = single[others].mean(axis="columns")
    strategies = pd.DataFrame(rivals | {f"best single language ({tied})": single[best], MIXED_SET: compared[MIXED_SET]})
    gains = mean_intervals(strategies.rsub(strategies[MIXED_SET], axis="index"))
    return mean_intervals(strategies).join(named(gains, "mixed_gain").drop(MIXED_SET)).rename_axis("strategy")
