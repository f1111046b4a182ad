"""Reading one shard. All that is read is held against its checksum."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from lotinterp.damage import DELETE_IT, MADE_AGAIN, decoding

# JSON Lines. `index` has what capture adds to a trace, which is all that a run needs of `traces`.
TEXT_DATASETS = ("traces", "index", "skipped")


def checksums(values: NDArray[Any]) -> NDArray[np.uint32]:
    """One for each vector along the last axis, so that a few traces or one layer can be checked by themselves."""
    words = values.view(np.uint8 if values.itemsize == 1 else np.uint32)
    # Starting from 1, a stretch of the file that has turned into zeros does not pass.
    return np.add.reduce(words, axis=-1, dtype=np.uint32, initial=1)


class Shard:
    def __init__(self, path: Path, stream: Any, file: h5py.File) -> None:
        self._path, self._stream, self._file = path, stream, file

    def read(self, name: str, part: tuple[slice, ...] = (), out: NDArray[Any] | None = None) -> NDArray[Any]:
        """A dataset, or a part of it that leaves the last axis whole."""
        # Token states can take terabytes, so no command looks through them for damage.
        with decoding(self._path, DELETE_IT if name.startswith("states/") else MADE_AGAIN):
            values = self._source(name, part)[part]
            if out is None:
                return self._checked(name, part, values if values.flags.writeable else values.copy())
            out[...] = self._checked(name, part, values)
            return out

    @property
    def attributes(self) -> dict[str, str]:
        return dict(self._file.attrs)

    def names(self) -> list[str]:
        """Of all its datasets."""
        found: list[str] = []
        with decoding(self._path):
            self._file["checksums"].visititems(lambda name, own: found.append(name) if hasattr(own, "shape") else None)
        return found

    def has(self, name: str) -> bool:
        with decoding(self._path):
            return name in self._file

    def mapped(self, name: str) -> NDArray[Any]:
        """A dataset, mapped into memory, which spares a copy."""
        with decoding(self._path):
            return self._checked(name, (), self._mapping(name)[()])

    def _source(self, name: str, part: tuple[slice, ...]) -> Any:
        """HDF5 would read one layer of many traces with a call into Python for each trace."""
        return self._mapping(name) if len(part) > 1 else self._file[name]

    def _mapping(self, name: str) -> Any:
        values = self._file[name]
        # A shard that was repacked with compression has no one place for it.
        if (offset := values.id.get_offset()) is None:
            return values
        return np.asarray(np.memmap(self._stream, values.dtype, "r", offset, values.shape))

    def _checked(self, name: str, part: tuple[slice, ...], values: NDArray[Any]) -> NDArray[Any]:
        if not np.array_equal(checksums(values), self._source(f"checksums/{name}", part)[part]):
            raise ValueError(f"the values of {name} are not those that were written")
        return values

    def rows(self, *, with_texts: bool = True) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """The metadata of its traces, and of the traces that it skipped."""
        names = "traces" if with_texts or not self.has("index") else "index", "skipped"
        with decoding(self._path):
            rows, skipped = (list(map(from_json, self.read(name).tobytes().splitlines())) for name in names)
        ids = np.split(self.read("token_ids"), self.read("token_offsets")[1:-1])
        return [row | {"token_ids": tokens} for row, tokens in zip(rows, ids, strict=False)], skipped

    def check(self) -> None:
        """Raise if an array, other than the token states, is damaged."""
        for name in self.names():
            if not name.startswith("states/"):
                self.mapped(name)


@contextmanager
def open_shard(path: Path) -> Iterator[Shard]:
    # Through a Python file HDF5 takes no lock. Shards never change, and its locks fail on NFS.
    with path.open("rb", buffering=0) as stream:
        with decoding(path):
            file = h5py.File(stream, "r")
        with file:
            yield Shard(path, stream, file)
