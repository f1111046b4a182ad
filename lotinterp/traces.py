"""The table of traces: its columns, and the checks and derived values that every source goes through."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lotinterp import languages
from lotinterp.errors import InputError, suggestion
from lotinterp.hashing import digest
from lotinterp.responses import Split, split_response

FINISHES = ("stop", "budget", "length", "unsplit")
TEXTS = ["prompt", "thinking", "answer"]
LANGUAGES = ["thinking_language", "input_language"]
LEADING = ["trace_id", "question_id", "sample", *TEXTS, *LANGUAGES, "finish"]
POSITIONS = ["thinking_start", "thinking_end", "prefix_start", "answer_start", "answer_end"]
# Traces that differ in these come from different experiments, and are never pooled unasked.
ARM = ["model", "condition"]
KNOWN = [*LEADING, *POSITIONS, *ARM, "response", "token_ids", "tokenizer", "thinking_prefix", "answer_prefix"]

Place = Callable[[Hashable], str]


def is_missing(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT or (isinstance(value, float) and value != value)


def as_text(column: pd.Series, place: Place) -> pd.Series:
    """A column as text, with "" where it is missing. The number 7 is "7", also where pandas made it 7.0."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.fillna("").astype("str")

    def convert(row: Hashable, value: Any) -> str:
        if is_missing(value):
            return ""
        if isinstance(value, bool) or not isinstance(value, str | int | float | np.number):
            raise InputError(f"{place(row)}: {column.name} must be text, not {value!r:.60}.")
        return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)

    return pd.Series([convert(*item) for item in column.items()], index=column.index, dtype="str")


def text_column(frame: pd.DataFrame, name: str, place: Place = str) -> pd.Series:
    return as_text(frame[name], place) if name in frame else pd.Series("", index=frame.index, dtype="str")


def _as_count(column: pd.Series, place: Place) -> pd.Series:
    # pandas writes 2 as 2.0 in a column with gaps.
    text = as_text(column, place).str.strip().str.replace(r"^([0-9]+)\.0+$", r"\1", regex=True)
    wrong = ~text.str.fullmatch(r"[0-9]{0,15}")
    if wrong.any():
        row = wrong.idxmax()
        raise InputError(f"{place(row)}: {column.name} must be a whole number from 0, not {text[row]!r:.60}.")
    return text.where(text != "").astype("Int64")


def derive_question_ids(frame: pd.DataFrame, place: Place) -> pd.Series:
    """The given ids or, where there is none, a hash of the prompt."""
    given = text_column(frame, "question_id", place).str.strip()
    if (given != "").all():
        return given
    # Traces without a prompt cannot be known to share a question.
    texts = frame["prompt"].where(frame["prompt"] != "", text_column(frame, "thinking"))
    return given.where(given != "", texts[given == ""].map(digest)).astype("str")


def as_traces(table: pd.DataFrame, place: Place | None = None) -> pd.DataFrame:
    """Check a table and complete it to the documented columns. `place` names a row in a message."""
    if place is None:
        table, place = table.reset_index(drop=True), "traces, row {}".format
    frame = table.copy()
    for name in [*TEXTS, *LANGUAGES, "finish", "trace_id"]:
        frame[name] = text_column(table, name, place)
    for name in [*LANGUAGES, "finish", "trace_id"]:
        frame[name] = frame[name].str.strip()
    for name in [*ARM, "tokenizer", "thinking_prefix", "answer_prefix"]:
        if name in frame:
            frame[name] = as_text(frame[name], place)
    _check_content(table, place)
    _split_responses(frame, place)
    frame["finish"] = frame["finish"].str.lower().replace("", "stop")
    if (unknown := ~frame["finish"].isin(FINISHES)).any():
        row = unknown.idxmax()
        finish = frame["finish"][row]
        raise InputError(f"{place(row)}: unknown finish {finish!r}. {suggestion(finish, FINISHES)}")
    _check_tokens(frame, place)
    frame["question_id"] = derive_question_ids(frame, place)
    _number_and_identify(frame, place)
    return frame[[*LEADING, *(name for name in frame if name not in LEADING)]].reset_index(drop=True)


def _check_content(table: pd.DataFrame, place: Place) -> None:
    content = [name for name in ("thinking", "answer", "response", "token_ids") if name in table]
    if table.empty:
        raise InputError("The table holds no traces.")
    absent = table[content].isna().all(axis="columns")
    if absent.any():
        row = absent.idxmax()
        found = ", ".join(map(str, table.loc[row].dropna().index)) or "nothing"
        raise InputError(f"{place(row)}: a trace needs thinking, answer, response or token_ids; found {found}.")


def _split_responses(frame: pd.DataFrame, place: Place) -> None:
    if "response" not in frame:
        return
    column = frame.pop("response")
    responses = as_text(column, place)
    parts = pd.DataFrame(map(split_response, responses, frame["prompt"]), frame.index, list(Split._fields))
    apart, closed, opened = frame["thinking"] != "", parts["answer"].notna(), parts["opened"]
    cut, empty = frame["finish"].str.lower() == "length", parts["thinking"] == ""
    arms = [text_column(frame, name) for name in ARM]
    closes = (closed | apart).groupby(arms).transform("any")
    # Where thinking is always seen to open, a finished response without any marker is an answer given at once.
    at_once = closes & ~(closed & ~opened & ~apart).groupby(arms).transform("any") & ~cut
    only_answer = ~closed & ~opened & ~empty & (apart | at_once)
    answers = parts["answer"].mask(only_answer, parts["thinking"]).fillna("").astype("str")
    # A table may give some traces whole, and others in two parts or as tokens.
    whole = (responses != "") | (column.notna() & (frame["answer"] == "") & ("token_ids" not in frame))
    # Beside a response, a column named answer is the expected one, unless the table just repeats both parts.
    if ((responses != "") & (frame["answer"] != "") & ~(apart & (frame["answer"].str.strip() == answers))).any():
        frame["given_answer" if "gold" in frame else "gold"] = frame["answer"]
        whole[:] = True
    frame["thinking"] = frame["thinking"].where(apart | only_answer, parts["thinking"].astype("str"))
    frame["answer"] = frame["answer"].mask(whole, answers)
    unfinished = np.where(closes | cut | empty, "length", "unsplit")
    frame["finish"] = frame["finish"].mask(whole & ~closed & ~only_answer, unfinished)


def _check_tokens(frame: pd.DataFrame, place: Place) -> None:
    for name in POSITIONS:
        if name in frame:
            frame[name] = _as_count(frame[name], place)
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


def _number_and_identify(frame: pd.DataFrame, place: Place) -> None:
    slot = pd.DataFrame({name: text_column(frame, name) for name in [*ARM, "question_id"]})
    for name in LANGUAGES:
        slot[name] = frame[name].map(languages.spelling)
    order = slot.groupby(list(slot)).cumcount()
    given = _as_count(frame["sample"], place).fillna(order) if "sample" in frame else order
    frame["sample"] = slot["sample"] = given.astype("int64")
    if (unnamed := frame["trace_id"] == "").any():
        keys = zip(slot[unnamed].to_numpy().tolist(), content_digests(frame[unnamed]), strict=True)
        derived = pd.Series([digest(*key) for key in keys], index=frame.index[unnamed])
        # Equal rows that give one sample number are still separate samples.
        repeat = derived.groupby(derived).cumcount()
        frame.loc[unnamed, "trace_id"] = derived.where(repeat == 0, derived + "-" + repeat.astype("str"))
    if (repeated := frame["trace_id"].duplicated()).any():
        row = repeated.idxmax()
        raise InputError(f"{place(row)}: trace_id {frame['trace_id'][row]!r} occurs twice.")


def content_digests(frame: pd.DataFrame) -> list[str]:
    """For each trace, a hash of all that a model would be shown of it."""
    tokens = frame.reindex(columns=["token_ids", *POSITIONS]).astype(object).to_numpy()
    texts = [text_column(frame, name) for name in [*TEXTS, "thinking_prefix", "answer_prefix"]]
    return [
        digest(
            text,
            None if is_missing(ids) else [ids.tolist(), [None if is_missing(p) else int(p) for p in span]],
        )
        for (ids, *span), *text in zip(tokens, *texts, strict=True)
    ]


def group_labels(traces: pd.DataFrame, by: str) -> pd.Series:
    """A column as group labels, missing where it is empty. Spellings of one language become one label."""
    if by not in traces:
        raise InputError(f"The traces have no column {by!r}. {suggestion(by, map(str, traces.columns))}")
    column = traces[by]
    if by in LANGUAGES:
        column = column.map(languages.first_spellings(column.dropna().unique()))
    return column.where(column != "")


def refuse_pooling(traces: pd.DataFrame, by: Sequence[str]) -> None:
    """Raise if a group of `by` holds traces of several models or conditions."""
    groups = [np.zeros(len(traces)), *(group_labels(traces, name) for name in by)]
    for name in ARM:
        if name in traces and (traces[name].groupby(groups, dropna=False).nunique() > 1).any():
            values = ", ".join(map(repr, traces[name].dropna().unique()[:5]))
            raise InputError(f"This would pool traces whose {name} differs ({values}). Select one {name} first.")


def rows_as_json(frame: pd.DataFrame) -> list[str]:
    if frame.empty:
        return []
    # Joining tables turns a column of whole numbers with gaps into floats. 2 must still be written as 2.
    whole = [name for name, column in frame.select_dtypes("float").items() if _all_whole(column.dropna())]
    frame = frame.astype(dict.fromkeys(whole, "Int64"))
    text = frame.to_json(orient="records", lines=True, force_ascii=False, double_precision=15, date_format="iso")
    return text.rstrip("\n").split("\n")


def _all_whole(numbers: pd.Series) -> bool:
    return bool(((numbers == numbers.round()) & (numbers.abs() < 2**53)).all())
