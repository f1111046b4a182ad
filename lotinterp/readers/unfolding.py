"""The traces in a row that holds messages, or several responses."""

import re
from collections.abc import Iterator

from lotinterp.errors import InputError
from lotinterp.readers.cells import unpacked
from lotinterp.readers.chats import as_list, conversation_columns, user_message
from lotinterp.readers.source import Record, Source, column_key
from lotinterp.readers.trace_columns import NAMES, SEVERAL_RESPONSES
from lotinterp.traces import is_missing

_LIST_OF_TEXTS = re.compile(r"""\[\s*(?:["'].*)?\]""", re.DOTALL)
# Beside a list of responses, a list of the same length in one of these gives a value for each.
_PER_RESPONSE = ("thinking", "given_correct", "given_answer", "finish_reason")


def with_lists(row: Record) -> Record:
    """A response may look like a list, so text is read as several responses only under a name in the plural."""
    for key, cell in row.items():
        if isinstance(cell, str) and _LIST_OF_TEXTS.fullmatch(cell) and column_key(key) in SEVERAL_RESPONSES:
            if isinstance(responses := unpacked(cell), str):
                raise InputError(f"{key} looks like a list, but is not valid JSON: {cell!r:.60}.")
            others = {name: unpacked(row[name]) for name in row if NAMES.get(column_key(name)) in _PER_RESPONSE}
            return row | others | {key: responses}
    return row


def unfolded(row: Record, source: Source) -> Iterator[Record]:
    """The traces of a row whose prompt or response may be messages, or which lists several responses."""
    if isinstance(row.get("prompt"), str) or as_list(row.get("prompt")) is not None:
        row["prompt"] = user_message(row["prompt"])
    if not is_missing(messages := row.pop("messages", None)) and not (isinstance(messages, str) and not messages):
        if (turns := as_list(messages)) is None:
            raise InputError(f"messages must be a list of objects with a role and a content, not {messages!r:.60}.")
        row |= conversation_columns(turns, source)
    responses = as_list(row.get("response"))
    if isinstance(row.get("response"), dict):
        responses = [{"role": "assistant"} | row["response"]]
    if responses is None:
        yield row
    elif not responses:
        source.remarks["rows with an empty list of responses left out"] += 1
    elif isinstance(responses[0], dict):
        yield row | {key: value for key, value in conversation_columns(responses, source).items() if key != "prompt"}
    else:
        lists = {name: as_list(row.get(name)) for name in _PER_RESPONSE}
        aligned = {name: each for name, each in lists.items() if each is not None and len(each) == len(responses)}
        for index, response in enumerate(responses):
            yield row | {"response": response} | {name: each[index] for name, each in aligned.items()}
