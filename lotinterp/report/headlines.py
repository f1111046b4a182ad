"""What the findings at the top of the page have in common."""

import math
from typing import Any

import pandas as pd

from lotinterp import charts
from lotinterp.analysis.bootstrap import widest_gap
from lotinterp.progress import counted
from lotinterp.report.arms import ReportedArm
from lotinterp.report.content import Headline
from lotinterp.report.wording import extremes, number
from lotinterp.sets import set_labels

# The strength of a result that may be chance: after every clear one, and before the background.
UNCLEAR = 0.9
_STRONGEST = 4.0


def strength(value: float, low: float, high: float, *, is_clear: bool) -> float:
    if not is_clear:
        return UNCLEAR
    return min(max(2 * abs(value) / (high - low), 1), _STRONGEST) if high > low else _STRONGEST


def interval_words(low: float, high: float, digits: int = 1, unit: str = "") -> str:
    return "no interval" if math.isnan(low) else f"95 % interval {number(low, digits)} to {number(high, digits)}{unit}"


def chance_words(is_clear: bool) -> str:
    return "is more than chance" if is_clear else "could be chance"


def by_question(values: pd.Series, traces: pd.DataFrame, by: str) -> pd.DataFrame:
    """The mean of a value that each trace has, with a row for each question and a column for each language."""
    return (
        values.astype("float64").groupby([traces["question_id"], set_labels(traces, by)], sort=False).mean().unstack()
    )


def range_headline(
    arm: ReportedArm, lead: str, values: pd.Series, questions: pd.DataFrame, title: str, digits: int = 0, unit: str = ""
) -> Headline:
    """How a measure differs between languages. The values follow `lead`, and `questions` has them by question."""
    values, table = values.dropna(), values.to_frame("value")
    text, chart = (
        f"{lead} {extremes(values, digits, unit)}.",
        charts.strip(table, "value", title, arm.colours, charts.PERCENT if unit == " %" else None),
    )
    if len(values) < 2 or values.min() == values.max():
        return Headline(text, f"From {counted(int(questions.count().max()), 'question')}.", UNCLEAR / 2, chart)
    gap, is_clear = widest_gap(questions[values.index])
    basis = f"On {counted(int(gap['questions']), 'question')}, this gap {chance_words(is_clear)}."
    return Headline(text, basis, strength(*gap.iloc[:3], is_clear=is_clear), chart)


def in_answers(metric: str, value: Any, arm: ReportedArm) -> tuple[Any, str]:
    """A metric as a count of different answers, where it is one, and the words that follow the number."""
    if metric == "vendi":
        return value, f"effectively different answers among {arm.sets.size}"
    if size := {"distinct": arm.sets.size, "expected_distinct": arm.sets.subset_size}.get(metric):
        return value * size / 100, f"different answers among {size}"
    quality = "alike the answers are" if metric == "similarity" else "evenly the answers spread"
    return value, f"of 100 for how {quality}"
