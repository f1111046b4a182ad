"""TOML files that people write: studies and presets."""

import re
import tomllib
from pathlib import Path
from typing import Any

from lotinterp.errors import InputError
from lotinterp.readers.limits import MOST_TOML_LEVELS
from lotinterp.readers.text_files import whole_text

# tomllib needs time and memory that grow with the square of a dotted key's parts.
_DEEP_KEY = re.compile(
    rf"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MOST_TOML_LEVELS}}}""", re.MULTILINE
)


def read_written_toml(path: Path) -> dict[str, Any]:
    text = whole_text(path)
    too_deep = InputError(f"{path}: nested over {MOST_TOML_LEVELS} levels deep.")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        values = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from error
    except RecursionError as error:
        raise too_deep from error
    if _is_deeper(values, MOST_TOML_LEVELS):
        raise too_deep
    return values


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)
