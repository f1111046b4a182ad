"""Cells under a header, as CSV files and sheets have them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from lotinterp.errors import InputError
from lotinterp.readers.source import Record, column_key

# The header is among so many rows.
TOP_ROWS = 20
ABOVE_HEADER = "rows above the header left out"
# A CSV export puts an apostrophe before text that a spreadsheet would run as a formula, and before text that already
# looks guarded, so that reading it back removes exactly one.
NEEDS_GUARD = re.compile(r"'*\s*[=+@-]")

Rows = Iterator[tuple[int, Sequence[Any]]]


def count_known(cells: Iterable[Any], columns: Mapping[str, str]) -> int:
    return len(set(map(column_key, set(map(str, cells)))) & columns.keys())


def likeliest_header[Key](candidates: Mapping[Key, Iterable[Any]], columns: Mapping[str, str]) -> Key | None:
    """The key of the first candidate that names the most known columns, or None if none names any."""
    known = {key: count_known(cells, columns) for key, cells in candidates.items()}
    return max(known, key=known.__getitem__) if any(known.values()) else None


def no_header(path: Path, columns: Mapping[str, str]) -> InputError:
    expected = ", ".join(islice(dict.fromkeys(columns.values()), 6))
    return InputError(f"{path}: no header in the first {TOP_ROWS} lines. Expected columns such as {expected}.")


def is_filled(cell: Any) -> bool:
    return bool(str(cell).strip())


def _unguarded(cell: Any, exported: bool, remarks: Counter[str]) -> Any:
    """In a file that is not our own export, an apostrophe that a second one closes is a quotation mark."""
    if not (isinstance(cell, str) and cell.startswith("'") and NEEDS_GUARD.match(cell)) or (
        not exported and "'" in cell[1:]
    ):
        return cell
    remarks["apostrophes removed that kept a cell from running as a formula"] += not exported
    return cell[1:]


def records_under_header(
    place: str, rows: Rows, remarks: Counter[str], advice: str = ""
) -> Iterator[tuple[int, Record]]:
    """The first row is the header. `place` names a row when its number is added."""
    number, titles = next(rows)
    exported = {"trace_id", "question_id", "finish"} <= set(map(str, titles))
    header = [
        str(_unguarded(cell, exported, remarks)).strip() or f"column {index}" for index, cell in enumerate(titles, 1)
    ]
    if repeated := [name for name, count in Counter(header).items() if count > 1]:
        raise InputError(f"{place} {number}: the column {repeated[0]!r} occurs twice.")
    titled = list(map(is_filled, titles))
    spelled = {index: name.lower() for index, name in enumerate(header) if titled[index]}
    # Cells under no title at the end of the header may be left off.
    fewest = max(spelled) + 1
    for number, cells in rows:
        filled = list(map(is_filled, cells))
        if not any(filled):
            continue
        if len(cells) < fewest or any(filled[len(header) :]):
            raise InputError(f"{place} {number}: {len(cells)} cells, where the header has {len(header)}. {advice}")
        if all(str(cells[index]).strip().lower() == title for index, title in spelled.items()):
            raise InputError(f"{place} {number}: the header occurs again. Delete this copy of it.")
        named = zip(header, cells, titled, filled, strict=False)
        yield (
            number,
            {name: _unguarded(cell, exported, remarks) for name, cell, titled, full in named if titled or full},
        )
