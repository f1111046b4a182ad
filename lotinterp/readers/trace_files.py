"""Files of traces."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp.errors import InputError, closest, suggestion
from lotinterp.readers.cells import unpacked
from lotinterp.readers.chats import as_list, conversation_columns, user_message
from lotinterp.readers.containers import open_source
from lotinterp.readers.layouts import LAYOUTS, Records, header_columns
from lotinterp.readers.source import Record, Source, column_key
from lotinterp.readers.tables import Renamer, objects
from lotinterp.readers.trace_columns import NAMES, SEVERAL_RESPONSES, number_questions, settle_values
from lotinterp.traces import TEXTS, Place, as_traces, is_missing

_ABSENT = object()
_LIST_OF_TEXTS = re.compile(r"""\[\s*(?:["'].*)?\]""", re.DOTALL)
# Beside a list of responses, a list of the same length in one of these gives a value for each.
_PER_RESPONSE = ("thinking", "given_correct", "given_answer", "finish_reason")


@dataclass(frozen=True)
class TraceFile:
    traces: pd.DataFrame
    layout: str
    # For each column that the file has under another name, that name.
    origins: dict[str, str] = field(default_factory=dict)
    remarks: Counter[str] = field(default_factory=Counter)


def read_trace_file(
    path: Path, columns: Mapping[str, str] | None = None, values: Mapping[str, str] | None = None
) -> TraceFile:
    """Read a file. `columns` maps our names to the file's, and `values` sets a column for every row."""
    columns, values = _under_our_names(columns), _under_our_names(values)
    source = open_source(path, NAMES | {column_key(theirs): ours for ours, theirs in columns.items()})
    layout, origins, numbers, rows = _read_rows(source, columns, values)
    if not rows:
        causes = "; ".join(f"{count} {what}" for what, count in (+source.remarks).items())
        raise InputError(f"{path}: holds no traces: {causes}.")
    for name in {*columns, *values} - NAMES.keys():
        if meant := closest(name, NAMES, cutoff=0.8):
            source.remarks[f"with a new column {name!r}, where {meant!r} may have been meant"] = len(rows)

    def place(row: Hashable) -> str:
        return source.place(numbers[row])

    frame = pd.DataFrame(rows, dtype=object).infer_objects()
    del rows
    settle_values(frame, place, source.remarks)
    if numbering := number_questions(frame, place):
        origins["question_id"] = numbering
    traces = as_traces(frame, place)
    _refuse_other_rows(traces, place)
    if "gold" in traces and "gold" not in frame:
        origins["gold"] = origins.pop("answer", "answer")
    return TraceFile(traces, layout, origins, +source.remarks)


def _refuse_other_rows(traces: pd.DataFrame, place: Place) -> None:
    """A spreadsheet's row of totals or of units would otherwise count as a generation that failed."""
    blank = (traces[TEXTS] == "").all(axis="columns") & ("token_ids" not in traces)
    if blank.any() and (traces["prompt"] != "").any():
        raise InputError(f"{place(blank.idxmax())}: this is no trace, for it has no prompt and no text. Delete it.")


def _under_our_names(mapping: Mapping[str, str] | None) -> dict[str, str]:
    return {NAMES.get(column_key(name), name): value for name, value in (mapping or {}).items()}


def _read_rows(
    source: Source, columns: Mapping[str, str], values: Mapping[str, str]
) -> tuple[str, dict[str, str], dict[Hashable, int], list[Record]]:
    """The layout's name, the origins of columns, each row's record number, and the rows."""
    records = objects(source)
    first = next(records)
    layout = next(layout for layout in LAYOUTS if layout.matches(first[1], source))
    rename, common = Renamer(source, NAMES, "Map the column to one of them."), header_columns(source)
    numbers: dict[Hashable, int] = {}
    rows: list[Record] = []
    unseen, reached = dict(columns), [first[0]]

    def watched() -> Records:
        for reached[0], record in chain([first], records):
            yield reached[0], _with_lists(record)

    try:
        for number, record, row in layout.rows(watched(), source):
            mapped = _mapped(record, row, columns, unseen) if columns else row
            for trace in _unfolded(common | rename(number, mapped), source):
                numbers[len(rows)] = number
                rows.append({**trace, **values})
    except InputError as error:
        if str(error).startswith(str(source.path)):
            raise
        raise InputError(f"{source.place(reached[0])}: {error}") from error
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        cause = (
            f"the field {error} is missing" if isinstance(error, KeyError) else f"a field has the wrong type ({error})"
        )
        raise InputError(f"{source.place(reached[0])}: not a valid record of this {layout.name}: {cause}.") from error
    for ours, theirs in unseen.items() if rows else ():
        raise InputError(f"{source.path}: no column {theirs!r} to read as {ours}. {suggestion(theirs, first[1])}")
    return layout.name, rename.renamed() | dict(columns), numbers, rows


def _mapped(record: Record, row: Record, columns: Mapping[str, str], unseen: dict[str, str]) -> Record:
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


def _with_lists(row: Record) -> Record:
    """A response may look like a list, so text is read as several responses only under a name in the plural."""
    for key, cell in row.items():
        if isinstance(cell, str) and _LIST_OF_TEXTS.fullmatch(cell) and column_key(key) in SEVERAL_RESPONSES:
            if isinstance(responses := unpacked(cell), str):
                raise InputError(f"{key} looks like a list, but is not valid JSON: {cell!r:.60}.")
            others = {name: unpacked(row[name]) for name in row if NAMES.get(column_key(name)) in _PER_RESPONSE}
            return row | others | {key: responses}
    return row


def _unfolded(row: Record, source: Source) -> Iterator[Record]:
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
