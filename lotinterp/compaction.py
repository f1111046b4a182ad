"""Joining the many small files that a slow job leaves, so that a kill at any moment loses nothing.

A joined file is complete and read back before its parts are deleted. Readers take the first of any repeated rows.
"""

import json
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from lotinterp.damage import Damaged
from lotinterp.files import atomic, exists, listed, write_text
from lotinterp.hashing import digest

FEWEST_FILES = 16
_JOINED, _RECEIPT = "+", ".replaces"


def compact(
    folder: Path,
    pattern: str,
    most_bytes: int,
    kind: Callable[[Path], Hashable | None],
    join: Callable[[list[Path], Path], None],
) -> None:
    """Join neighbours of one `kind` into files of up to `most_bytes`. A file whose kind is None stays as it is."""
    # Another process may be joining the same files, and a full disk is no reason to fail a stage that is done.
    with suppress(OSError, Damaged, json.JSONDecodeError):
        _delete_replaced(folder)
        sizes = {path: path.stat().st_size for path in listed(folder, pattern)}
        small = {path for path, size in sizes.items() if size < most_bytes / 8}
        if len(small) < FEWEST_FILES:
            return
        for own_kind, neighbours in groupby(sizes, lambda path: kind(path) if path in small else None):
            for parts in _up_to(most_bytes, neighbours, sizes) if own_kind is not None else ():
                if len(parts) > 1:
                    names = [part.name for part in parts]
                    # It sorts where its first part did, since the order of names decides between repeated rows.
                    joined = parts[0].with_stem(f"{parts[0].stem.partition(_JOINED)[0]}{_JOINED}{digest(names)}")
                    write_text(folder / f".{joined.name}{_RECEIPT}", json.dumps(names))
                    with atomic(joined) as temporary:
                        join(parts, temporary)
                    _delete_replaced(folder)


def _up_to(most_bytes: int, paths: Iterable[Path], sizes: dict[Path, int]) -> Iterator[list[Path]]:
    group: list[Path] = []
    total = 0
    for path in paths:
        if total + sizes[path] > most_bytes:
            yield group
            group, total = [], 0
        group.append(path)
        total += sizes[path]
    yield group


def _delete_replaced(folder: Path) -> None:
    """A receipt lists what a joined file holds, so that the next command can finish an interrupted deletion."""
    for receipt in folder.glob(f".[!_]*{_RECEIPT}"):
        parts = [folder / Path(name).name for name in json.loads(receipt.read_bytes())]
        if exists(folder / receipt.name[1:].removesuffix(_RECEIPT)):
            _sync(folder)
            for part in parts:
                part.unlink(missing_ok=True)
        if not any(map(Path.exists, parts)):
            receipt.unlink(missing_ok=True)


def _sync(folder: Path) -> None:
    """After a power cut, the deletions must not have reached the disk before the new name."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_despite_compaction[Contents](
    list_files: Callable[[], list[Path]], read: Callable[[list[Path]], Contents]
) -> tuple[list[Path], Contents]:
    """The files, and what `read` makes of them. It starts again if another process has joined any meanwhile."""
    paths = list_files()
    while True:
        contents, now = read(paths), list_files()
        if set(paths) <= set(now) and not any(_JOINED in path.name for path in set(now) - set(paths)):
            return paths, contents
        paths = now
