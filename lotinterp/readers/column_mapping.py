"""The user's own mapping of a file's fields to our columns."""

from collections.abc import Mapping
from typing import Any

from lotinterp.readers.chats import as_list
from lotinterp.readers.source import Record, column_key
from lotinterp.readers.trace_columns import NAMES

_ABSENT = object()


def under_our_names(mapping: Mapping[str, str] | None) -> dict[str, str]:
    return {NAMES.get(column_key(name), name): value for name, value in (mapping or {}).items()}


def mapped_row(record: Record, row: Record, columns: Mapping[str, str], unseen: dict[str, str]) -> Record:
    """The row with the user's mapping applied. A column that had one of the mapped names becomes file_NAME."""
    taken = set(map(column_key, columns.values()))
    kept = {key: value for key, value in row.items() if row is not record or column_key(key) not in taken}
    mapped = {f"file_{key}" if column_key(key) in columns else key: value for key, value in kept.items()}
    for ours, theirs in columns.items():
        value = _field(record, theirs)
        if value is not _ABSENT:
            unseen.pop(ours, None)
        mapped[ours] = None if value is _ABSENT else value
    return mapped


def _field(value: Any, name: str) -> Any:
    """A field by its name, or by a path such as doc.subject or choices.0.text."""
    items = enumerate(as_list(value) or []) if not isinstance(value, dict) else value.items()
    fields = {column_key(key): item for key, item in items}
    head, _, rest = column_key(name).partition(".")
    if column_key(name) in fields:
        return fields[column_key(name)]
    return _field(fields[head], rest) if rest and head in fields else _ABSENT
