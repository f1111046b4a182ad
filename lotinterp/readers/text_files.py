"""A file's bytes as text."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lotinterp.errors import InputError, first_line
from lotinterp.readers.limits import MOST_LINE_CHARACTERS, check_unpacked_size, most_unpacked_bytes

_UNDECODED = re.compile("[\0\udc80-\udcff]")


@contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Name the file in what goes wrong while it is read. `damage` holds a further library's errors."""
    damage += (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file.") from error
    except damage as error:
        raise InputError(f"{path}: the file is damaged: {first_line(error)}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot read the file: {error.strerror or first_line(error)}") from error


@contextmanager
def _opened(path: Path) -> Iterator[IO[str]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path):
        with opener(path, "rb") as file:
            # Only the encodings of Unicode show in the first bytes. A guessed code page would change the language.
            encoding = json.detect_encoding(file.read(4))
            if opener is gzip.open:
                check_unpacked_size(path, file.seek(most_unpacked_bytes(path) + 1))
        with opener(path, "rt", encoding=encoding, errors="surrogateescape") as file:
            yield file


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with _opened(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(MOST_LINE_CHARACTERS + 1), ""), 1):
            if len(line) > MOST_LINE_CHARACTERS:
                raise InputError(f"{path}, line {number}: longer than {MOST_LINE_CHARACTERS:,} characters.")
            _check_decoded(line, path, number)
            # Files that were joined end to end each bring their byte-order mark.
            yield number, line.removeprefix("\ufeff")


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, text) for number, line in numbered_lines(path) if (text := line.strip()))


def whole_text(path: Path, most: int = MOST_LINE_CHARACTERS, advice: str = "") -> str:
    parts, size = [], 0
    with _opened(path) as file:
        # A read sets aside all the memory that it is asked for.
        while part := file.read(1 << 20):
            if (size := size + len(part)) > most:
                raise InputError(f"{path}: longer than {most:,} characters. {advice}".strip())
            parts.append(part)
    text = "".join(parts)
    _check_decoded(text, path, 1)
    return text


def _check_decoded(text: str, path: Path, first_number: int) -> None:
    if found := _UNDECODED.search(text):
        number = first_number + text.count("\n", 0, found.start())
        raise InputError(f"{path}, line {number}: the text is not UTF-8, or holds a NUL byte. Save the file as UTF-8.")
