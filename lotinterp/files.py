"""Files that appear whole or not at all."""

import os
import time
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lotinterp.errors import InputError

# Finished work waits in memory for about this long, which is what a kill can cost.
SAVE_EVERY_SECONDS = 5.0


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to. On success the file is synced and renamed to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        # A write that fails, as on a full disk, names no file.
        if error.errno and not error.filename:
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def listed(folder: Path, pattern: str) -> list[Path]:
    """The matching files in the order of their names, without hidden ones such as the `._*` that macOS adds."""
    return sorted(path for path in folder.glob(pattern) if not path.name.startswith("."))


def exists(path: Path) -> bool:
    """Unlike `Path.exists`, it raises where it cannot tell. A failing disk must not pass for a missing result."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def unique_name() -> str:
    """A name that no other writer takes, and that sorts by time."""
    return f"{time.time_ns():016x}{uuid.uuid4().hex[:8]}"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from error


def check_format(path: Path, found: object, *supported: int) -> None:
    if found not in supported:
        older = isinstance(found, int) and found < min(supported)
        advice = "No release wrote that version, so make it again." if older else "Upgrade lotinterp to open it."
        known = " and ".join(map(str, supported))
        raise InputError(f"{path} has format version {found}, and this lotinterp reads version {known}. {advice}")
