"""What an edit does to the thinking: its language, and whether it is still fluent and on topic."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from lotinterp.analysis.accuracy import is_right
from lotinterp.analysis.bootstrap import named, percentages, trace_means
from lotinterp.analysis.compliance import complies
from lotinterp.analysis.results import Absent, ArmResults
from lotinterp.sets import set_labels
from lotinterp.traces import LOOP, without_spares

# Against unedited thinking: the most that perplexity may be multiplied by, the most points that repetition may rise,
# and the least share of the relevance that must be left.
MOST_PERPLEXITY, MOST_REPETITION, LEAST_RELEVANCE = 3, 25, 0.5
_READ_TOKENS = 512


def in_language(arm: ArmResults) -> pd.Series:
    """For each trace but the spares, whether it thinks in the language steered toward, or else in its own."""
    traces = without_spares(arm.traces)
    own = traces["thinking_language"].where(traces["thinking_language"] != "", traces["input_language"])
    asked = pd.Series(arm.intervention.get("toward", own), traces.index)
    # Steering that leaves no thinking has not reached the language, so an empty text is judged too.
    return complies(asked, traces["thinking_detected"], asked, arm.scorers["languages"].languages or [])


def _repetition(ids: Any, start: int, end: int) -> float:
    """The share of the first tokens that end three which occurred before. Perplexity takes those for fluent."""
    own = np.asarray(ids[start : min(end, start + _READ_TOKENS)], np.int64)
    triples = (own[:-2] << 40) + (own[1:-1] << 20) + own[2:]
    return 1 - len(np.unique(triples)) / len(triples) if len(triples) else 0.0


def trace_measures(arm: ArmResults) -> pd.DataFrame:
    """By the language that thinking began in."""
    traces = arm.traces
    with suppress(Absent):
        traces = arm.checked
    traces = without_spares(traces)
    keys = set_labels(traces, "thinking_language"), traces["question_id"]
    columns = [keys[0].value_counts().rename("traces")]
    if "thinking_detected" in traces:
        columns.append(named(percentages(in_language(arm), *keys), "in_language"))
    if "verdict" in traces:
        columns.append(named(percentages(is_right(traces["verdict"]), *keys), "accuracy"))
    if "perplexity" in traces:
        logs = np.log(traces["perplexity"].astype("float64"))
        columns += [
            np.exp(named(trace_means(logs, *keys), "perplexity")),
            logs.groupby(keys[0]).count().rename("perplexity_traces"),
        ]
    if "relevance" in traces:
        columns.append(named(trace_means(traces["relevance"], *keys), "relevance"))
    if "token_ids" in traces:
        shares = pd.Series(
            map(_repetition, traces["token_ids"], traces["thinking_start"], traces["thinking_end"], strict=True),
            traces.index,
        )
        columns.append(named(trace_means(100 * shares.mask(traces["finish"] == LOOP, 1), *keys), "repetition"))
    return pd.concat(columns, axis="columns")


def faults(edited: pd.DataFrame, unedited: pd.DataFrame) -> pd.Series:
    """For each row of edited measures, how its text breaks down, or "".

    `unedited` has the languages at both ends. The laxer of them counts, since languages differ in these measures.
    """
    measures = ["perplexity", "repetition", "relevance"]
    own, usual = edited.reindex(columns=measures), unedited.reindex(columns=measures)
    checks = {
        "not fluent": own["perplexity"] > MOST_PERPLEXITY * usual["perplexity"].max(),
        "repetitive": own["repetition"] > MOST_REPETITION + usual["repetition"].max(),
        "off topic": (own["relevance"] < LEAST_RELEVANCE * usual["relevance"].min()) & (usual["relevance"].min() > 0),
    }
    return pd.Series(
        [" and ".join(row.index[row]) for _, row in pd.DataFrame(checks).iterrows()], edited.index, dtype="str"
    )
