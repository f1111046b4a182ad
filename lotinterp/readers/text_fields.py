"""The text that a table holds in each column and nested field, as evidence for which of them is the trace."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from lotinterp.errors import InputError
from lotinterp.readers.chats import as_list, ends_in_reply, is_content_block, is_message, reply_columns
from lotinterp.readers.source import Record, column_key
from lotinterp.readers.trace_columns import NAMES
from lotinterp.readers.unfolding import plain_objects
from lotinterp.responses import is_marked

# So many rows, spread evenly over the file, are examined.
_SAMPLED_ROWS = 500


@dataclass(eq=False)
class TextField:
    # The column, and the keys that lead from it to the text.
    path: tuple[str, ...]
    # By row. A chat that ends on the user's message has an empty text.
    texts: dict[int, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def column(self) -> str | None:
        """Which of our columns the name stands for."""
        return NAMES.get(column_key(self.name))

    @cached_property
    def words(self) -> list[str]:
        return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).casefold())

    @cached_property
    def marked_share(self) -> float:
        return sum(map(is_marked, self.texts.values())) / len(self.texts)

    @cached_property
    def mean_length(self) -> float:
        return sum(map(len, self.texts.values())) / len(self.texts)

    def adds_to(self, other: TextField) -> bool:
        """Whether most rows that have both hold text here that is not just a part of the other's."""
        shared = [row for row, text in self.texts.items() if text and row in other.texts]
        return 2 * sum(_bare(self.texts[row]) not in _bare(other.texts[row]) for row in shared) > len(shared)


def _bare(text: str) -> str:
    return "".join(text.casefold().split())


def text_fields(records: Sequence[Record]) -> list[TextField]:
    fields: dict[str, TextField] = {}
    count = min(len(records), _SAMPLED_ROWS)
    for row in (index * len(records) // count for index in range(count)):
        for key, cell in records[row].items():
            # A malformed cell is reported, with its row, if it is ever read.
            with suppress(InputError, LookupError, TypeError, AttributeError):
                for path, text in _texts((str(key).strip(),), cell):
                    found = fields.setdefault(column_key(".".join(path)), TextField(path))
                    found.texts.setdefault(row, text)
    return list(fields.values())


def _texts(path: tuple[str, ...], value: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    items = as_list(value)
    if isinstance(value, dict) and (is_message(value) or "content" in value):
        yield path, _reply_text(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts((*path, str(key)), item)
    elif objects := plain_objects(items):
        # A column's own objects become rows. Deeper in a record, a path picks one by its index.
        yield from _texts(path if len(path) == 1 else (*path, "0"), objects[0])
    elif items and is_message(items[0]):
        yield path, _reply_text(items[-1]) if ends_in_reply(items) else ""
    elif items and is_content_block(items[0]):
        yield path, _reply_text({"content": items})
    elif isinstance(text := items[0] if items else value, str) and text.strip():
        yield path, text


def _reply_text(message: Record) -> str:
    """Thinking that a message gives apart is as good as a marker."""
    reply = reply_columns(message)
    return f"<think>{reply['thinking']}</think>{reply['response']}" if reply["thinking"] else reply["response"]
