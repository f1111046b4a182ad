"""How evenly a set of answers spreads over a question's possible outcomes."""

from collections import Counter

import numpy as np
import pandas as pd

from lotinterp.errors import InputError
from lotinterp.tasks.pluralism import chosen_option, parse_outcomes

NEEDS_OPTIONS = (
    "Pluralism needs traces that were generated from questions that have a column `options`, as BLEND and WVS do."
)


def pluralism(members: pd.DataFrame, traces: pd.DataFrame) -> pd.DataFrame:
    """For each question and set: `pluralism` from 0 to 100, and the answers that name no option (`unreadable`).

    `pluralism_of_observed` divides by the outcomes that occur instead of the possible ones, as the authors' code does.
    """
    outcomes = members["trace_id"].map(traces.set_index("trace_id").get("outcomes", {}))
    if outcomes.isna().any():
        raise InputError(NEEDS_OPTIONS)
    rows = {}
    for key, group in members.assign(outcomes=outcomes).groupby(["question_id", "set"], sort=False):
        choices = [
            (parse_outcomes(text), chosen_option(answer, text))
            for answer, text in zip(group["answer"], group["outcomes"], strict=True)
        ]
        picked = [options[index] for options, index in choices if index is not None]
        counts = np.array(list(Counter(outcome for option in picked for outcome in option["counts_for"]).values()))
        possible = len({outcome for option in choices[0][0] for outcome in option["counts_for"]})
        entropy = np.nan
        if len(picked) > 1 and possible > 1:
            entropy = 100 * np.sum(counts / counts.sum() * np.log(counts.sum() / counts))
        rows[key] = [
            entropy / np.log(max(possible, 2)),
            entropy / np.log(max(len(counts), 2)),
            len(group) - len(picked),
        ]
    table = pd.DataFrame(rows.values(), columns=["pluralism", "pluralism_of_observed", "unreadable"])
    return table.set_axis(pd.MultiIndex.from_tuples(rows, names=["question_id", "set"]))
