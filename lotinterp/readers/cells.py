"""Lists and objects that a cell of a CSV file or a sheet holds as text."""

import ast
import warnings
from contextlib import suppress
from typing import Any

from pydantic_core import from_json


def unpacked(cell: Any) -> Any:
    """The list or object that text spells in JSON, or in Python as pandas writes it. Any other cell as it is."""
    if not isinstance(cell, str) or not (text := cell.strip()).startswith(("[", "{")):
        return cell
    with suppress(ValueError):
        return from_json(text)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        value = ast.literal_eval(text)
        # NumPy prints no commas, and Python would read its ['a' 'b'] as ['ab'].
        if isinstance(value, list | dict) and "".join(repr(value).split()) == "".join(text.split()):
            return value
    return cell
