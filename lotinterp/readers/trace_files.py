"""Files of traces."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pandas as pd

from lotinterp.errors import InputError, closest, suggestion
from lotinterp.readers.column_mapping import mapped_row, under_our_names
from lotinterp.readers.containers import open_source
from lotinterp.readers.layouts import LAYOUTS, Records, header_columns
from lotinterp.readers.source import Record, Source, column_key
from lotinterp.readers.tables import Renamer, as_frame, objects
from lotinterp.readers.trace_columns import NAMES, number_questions, settle_values
from lotinterp.readers.unfolding import unfolded, with_lists
from lotinterp.traces import TEXTS, Place, as_traces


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
    columns, values = under_our_names(columns), under_our_names(values)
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

    frame = as_frame(rows)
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
            yield reached[0], with_lists(record)

    try:
        for number, record, row in layout.rows(watched(), source):
            mapped = mapped_row(record, row, columns, unseen) if columns else row
            for trace in unfolded(common | rename(number, mapped), source):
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
