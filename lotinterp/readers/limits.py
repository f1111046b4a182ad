"""How large a file may be. docs/importing.md lists every limit."""

from pathlib import Path

from lotinterp.errors import InputError

MOST_LINE_CHARACTERS = 64_000_000
MOST_JSON_CHARACTERS = 1_000_000_000
MOST_TOML_LEVELS = 100
MOST_COLUMNS = 2_000
MOST_SHEET_CELLS = 20_000_000
# Text packs about 4 to 1. A model that loops does far better, so a small file may unpack by any factor.
MOST_PACKING = 100
ALWAYS_UNPACKED_BYTES = 100_000_000


def most_unpacked_bytes(path: Path) -> int:
    return max(ALWAYS_UNPACKED_BYTES, MOST_PACKING * path.stat().st_size)


def check_unpacked_size(path: Path, size: int) -> None:
    if size > (most := most_unpacked_bytes(path)):
        raise InputError(
            f"{path}: unpacks to over {most:,} bytes, more than {MOST_PACKING} times its size. "
            "If that is meant, save it without compression, as .jsonl or .csv."
        )
