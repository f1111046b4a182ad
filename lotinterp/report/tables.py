"""Tables as cells of the page, and as CSV."""

from typing import NamedTuple

import pandas as pd

from lotinterp.charts.palette import language_name
from lotinterp.control_groups import is_control
from lotinterp.readers.grids import NEEDS_GUARD
from lotinterp.report.content import Table
from lotinterp.report.wording import number

_LANGUAGE_COLUMNS = {"language", "set", "input_language", "thinking_language", "toward", "most_detected"}


class Cell(NamedTuple):
    text: str
    interval: str
    numeric: bool


def _in_order(table: Table) -> pd.DataFrame:
    """A table with a row for each language is ordered by falling value, with the controls last."""
    frame, first = table.frame, next(iter(table.columns))
    by = table.order_by or next((name for name in table.columns if f"{name}_low" in frame), None)
    if not by or first not in _LANGUAGE_COLUMNS or not frame[first].is_unique:
        return frame
    return frame.sort_values(by, ascending=False, kind="stable").sort_values(
        first, key=lambda labels: labels.map(is_control), kind="stable"
    )


def cells(table: Table) -> list[list[Cell]]:
    """The shown columns as text, each value with its interval where the table has one."""
    numeric = {name: pd.api.types.is_numeric_dtype(table.frame[name]) for name in table.columns}
    rows = []
    for row in _in_order(table).to_dict("records") if table.columns else []:
        line = []
        for name in table.columns:
            prefix = "" if name == "value" else f"{name}_"
            low, high = row.get(f"{prefix}low"), row.get(f"{prefix}high")
            # Large values need fewer decimals than a distance does.
            digits = 1 if isinstance(row[name], float) and abs(row[name]) >= 10 and not table.exact else table.digits
            hidden = pd.isna(low) or name not in (table.intervals or [name])
            interval = "" if hidden else f"{number(low, digits)} to {number(high, digits)}"
            is_language = name in _LANGUAGE_COLUMNS and isinstance(row[name], str)
            line.append(
                Cell(language_name(row[name]) if is_language else number(row[name], digits), interval, numeric[name])
            )
        rows.append(line)
    return rows


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and NEEDS_GUARD.match(value) else value


def as_csv(frame: pd.DataFrame, header: bool = True) -> str:
    texts = {name: frame[name].map(_inert) for name in frame if not pd.api.types.is_numeric_dtype(frame[name])}
    inert = frame.assign(**texts).rename(columns=_inert)
    return inert.to_csv(index=False, header=header, lineterminator="\n")
