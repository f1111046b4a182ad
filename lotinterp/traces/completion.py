"""The checks and derived values that the traces of every source go through."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from lotinterp.errors import InputError, suggestion
from lotinterp.progress import note
from lotinterp.responses import Split, split_response, with_later_thinking
from lotinterp.traces.columns import (
    ARM,
    FINISH_ASSUMED,
    FINISHES,
    LANGUAGES,
    LEADING,
    POSITIONS,
    TEXTS,
    Place,
    as_count,
    as_text,
    finish_is_assumed,
    flag_column,
    is_missing,
    text_column,
)
from lotinterp.traces.identity import derive_question_ids, number_and_identify
from lotinterp.traces.looping import with_loops_marked
from lotinterp.traces.surrogates import table_without_surrogates

# A column in which a reader says that a response starts inside the thinking, though it has no opening marker.
STARTS_IN_THINKING = "_starts_in_thinking"
READ_AS_ANSWERS = "read as answers, since nothing marks them as thinking"
_LONGEST_BARE_ANSWER = 30


def as_traces(table: pd.DataFrame, place: Place | None = None, remarks: Counter[str] | None = None) -> pd.DataFrame:
    """Check a table and complete it to the documented columns.

    `place` names a row in a message. `remarks` counts what the user should know; without it, that is printed.
    """
    found = Counter[str]()
    if place is None:
        table, place = table_without_surrogates(table.reset_index(drop=True), found), "traces, row {}".format
    frame = table.copy()
    for name in [*TEXTS, *LANGUAGES, "finish", "trace_id"]:
        frame[name] = text_column(table, name, place)
    for name in [*LANGUAGES, "finish", "trace_id"]:
        frame[name] = frame[name].str.strip()
    for name in [*ARM, "tokenizer", "thinking_prefix", "answer_prefix"]:
        if name in frame:
            frame[name] = as_text(frame[name], place)
    _check_content(table, place)
    inside = flag_column(frame, STARTS_IN_THINKING)
    frame = frame.drop(columns=STARTS_IN_THINKING, errors="ignore")
    if "response" in frame:
        found += _split_responses(frame, inside, place)
    if remarks is not None:
        remarks.update(found)
    else:
        for what, count in found.items():
            note(f"Traces: {what}: {count:,}.")
    if (assumed := finish_is_assumed(frame)).any():
        frame[FINISH_ASSUMED] = assumed
    ended_itself = (frame["finish"].str.lower() == "stop").reset_index(drop=True)
    frame["finish"] = frame["finish"].str.lower().replace("", "stop")
    if (unknown := ~frame["finish"].isin(FINISHES)).any():
        row = unknown.idxmax()
        finish = frame["finish"][row]
        raise InputError(f"{place(row)}: unknown finish {finish!r}. {suggestion(finish, FINISHES)}")
    _check_tokens(frame, place)
    frame["question_id"] = derive_question_ids(frame, place)
    number_and_identify(frame, place)
    frame = frame[[*LEADING, *(name for name in frame if name not in LEADING)]].reset_index(drop=True)
    return with_loops_marked(frame, ended_itself)


def _check_content(table: pd.DataFrame, place: Place) -> None:
    content = [name for name in ("thinking", "answer", "response", "token_ids") if name in table]
    if not len(table):
        raise InputError("The table holds no traces.")
    absent = table[content].isna().all(axis="columns")
    if absent.any():
        row = absent.idxmax()
        found = ", ".join(map(str, table.loc[row].dropna().index)) or "nothing"
        raise InputError(f"{place(row)}: a trace needs thinking, answer, response or token_ids; found {found}.")


def _split_responses(frame: pd.DataFrame, starts_in_thinking: pd.Series, place: Place) -> Counter[str]:
    """Replace `response` by `thinking` and `answer`, and return counts of what the user should know."""
    column = frame.pop("response")
    responses = as_text(column, place)
    first_splits = list(map(split_response, responses, frame["prompt"], strict=True))
    splits = list(map(with_later_thinking, first_splits, responses, frame["prompt"], strict=True))
    parts = pd.DataFrame(splits, frame.index, list(Split._fields))
    apart, closed, opened = frame["thinking"] != "", parts["answer"].notna(), parts["opened"]
    cut, empty = frame["finish"].str.lower() == "length", parts["thinking"] == ""
    arms = [text_column(frame, name) for name in ARM]
    closes = (closed | apart).groupby(arms).transform("any")
    # Where thinking is always seen to open, a finished response without any marker is an answer given at once.
    at_once = closes & ~(closed & ~opened & ~apart).groupby(arms).transform("any") & ~cut
    unmarked = ~closed & ~opened & ~empty
    no_evidence = unmarked & ~closes & ~starts_in_thinking & (frame["finish"].str.lower() != "unsplit")
    only_answer = no_evidence | (unmarked & (apart | at_once))
    answers = parts["answer"].mask(only_answer, parts["thinking"]).fillna("").astype("str")
    # A table may give some traces whole, and others in two parts or as tokens.
    whole = (responses != "") | (column.notna() & (frame["answer"] == "") & ("token_ids" not in frame))
    # Beside a response, a column named answer is the expected one, unless the table just repeats both parts.
    both, same = (responses != "") & (frame["answer"] != ""), frame["answer"].str.strip() == answers
    # Short answers may all equal their golds, but long ones are equal only where the column is a copy.
    copied = same[both].all() and (answers[both].str.len() > _LONGEST_BARE_ANSWER).any()
    if (both & ~(apart & same)).any() and not copied:
        frame["given_answer" if "gold" in frame else "gold"] = frame["answer"]
        whole[:] = True
    frame["thinking"] = frame["thinking"].where(apart | only_answer, parts["thinking"].astype("str"))
    frame["answer"] = frame["answer"].mask(whole, answers)
    unfinished = np.where(closes | cut | empty, "length", "unsplit")
    frame["finish"] = frame["finish"].mask(whole & ~closed & ~only_answer, unfinished)
    reopened = sum(first != split for first, split in zip(first_splits, splits, strict=True))
    counts = {
        READ_AS_ANSWERS: int(no_evidence.sum()),
        "with a second block of thinking, which was joined to the first": reopened,
    }
    return +Counter(counts)


def _check_tokens(frame: pd.DataFrame, place: Place) -> None:
    for name in POSITIONS:
        if name in frame:
            frame[name] = as_count(frame[name], place)
    if "token_ids" not in frame:
        return
    arrays = [_token_array(value, place, row) for row, value in frame["token_ids"].items()]
    frame["token_ids"] = pd.Series(arrays, index=frame.index, dtype=object)
    lengths = pd.Series([-1 if ids is None else len(ids) for ids in arrays], index=frame.index)
    spans = frame.reindex(columns=POSITIONS).astype("float64")
    right = (spans["thinking_start"] <= spans["thinking_end"]) & (spans.max(axis="columns") <= lengths)
    right &= ~(spans["prefix_start"] > spans["thinking_start"]) & ~(spans["answer_start"] > spans["answer_end"])
    if (wrong := (lengths >= 0) & ~right).any():
        row = wrong.idxmax()
        raise InputError(
            f"{place(row)}: token_ids need a thinking_start and a thinking_end, and each span must lie "
            f"within the {lengths[row]} tokens."
        )


def _token_array(value: Any, place: Place, row: Hashable) -> Any:
    if is_missing(value) or (isinstance(value, str) and not value.strip()):
        return None
    try:
        ids = np.asarray(value)
    except ValueError:
        ids = np.asarray(None)
    if ids.ndim != 1 or ids.dtype.kind not in "iu" or ids.min() < 0 or ids.max() >= 2**31:
        raise InputError(f"{place(row)}: token_ids must be a list of token ids, not {value!r:.60}.")
    return ids.astype(np.int32, copy=False)
