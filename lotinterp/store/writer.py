"""Writing shards: each under a temporary name, then synced, renamed, and never changed."""

import io
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lotinterp.files import SAVE_EVERY_SECONDS, atomic, unique_name
from lotinterp.store.inputs import CAPTURE_COLUMNS
from lotinterp.store.shards import checksums
from lotinterp.traces import rows_as_json

SHARD_BYTES = 256 * 2**20
_CHUNK_BYTES = 2**18
# The one reason for skipping a trace that depends on the device.
OUT_OF_MEMORY = "out of memory"


class _QuietFile(io.FileIO):
    """Keeps a failed write to itself, since HDF5 crashes the process when it closes a file after one."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        with self._keeping_failure():
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        with self._keeping_failure():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error

    def check(self) -> None:
        if self.failure:
            raise self.failure


def _put(file: h5py.File, datasets: Mapping[str, NDArray[Any]]) -> None:
    for name, values in datasets.items():
        file[name], file[f"checksums/{name}"] = values, checksums(values)


class ShardWriter:
    """Collects batches into shards. Use it as a context: finished batches are saved on the way out."""

    def __init__(self, folder: Path, attributes: Mapping[str, str]) -> None:
        self._folder, self._attributes = folder, attributes
        self._stack = ExitStack()
        self._begin()

    def _begin(self) -> None:
        self._file: h5py.File | None = None
        self._rows: list[pd.DataFrame] = []
        self._skipped: list[str] = []
        self._arrays: dict[str, list[NDArray[Any]]] = {}
        self._tokens = self._bytes = 0
        self._began = time.monotonic()

    def _open(self, path: Path | None = None) -> h5py.File:
        if self._file is None:
            temporary = self._stack.enter_context(atomic(path or self._folder / f"{unique_name()}.h5"))
            self._stream = self._stack.enter_context(_QuietFile(temporary, "w+"))
            self._stack.callback(self._stream.check)
            # From this version of the format on, HDF5 has checksums for its own structures.
            self._file = self._stack.enter_context(h5py.File(self._stream, "w", libver="v110"))
            self._file.attrs.update(self._attributes)
        return self._file

    def write_states(self, layer: int, states: NDArray[np.float32]) -> None:
        """Stream one layer's (token, hidden) states of the batch in progress. They count once it is added."""
        file, rows = self._open(), max(1, _CHUNK_BYTES // (4 * states.shape[1]))
        for name, values in ((f"states/{layer}", states), (f"checksums/states/{layer}", checksums(states))):
            if name not in file:
                rest = values.shape[1:]
                file.create_dataset(name, (0, *rest), values.dtype, maxshape=(None, *rest), chunks=(rows, *rest))
            file[name].resize(self._tokens + len(states), axis=0)
            file[name][self._tokens :] = values
        self._bytes += states.nbytes
        self._stream.check()

    def skip(self, rows: pd.DataFrame) -> None:
        self._skipped += rows_as_json(rows)

    def add(self, rows: pd.DataFrame, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Add a finished batch: its traces, and arrays whose first axis follows them."""
        for name, array in arrays.items():
            self._arrays.setdefault(name, []).append(array)
            self._bytes += array.nbytes
        self._tokens += int(rows["tokens"].sum())
        self._rows.append(rows)
        if self._bytes >= SHARD_BYTES or time.monotonic() - self._began >= SAVE_EVERY_SECONDS:
            self.commit()

    def commit(self) -> None:
        try:
            with self._stack:
                if self._rows or self._skipped or self._file:
                    self._write(self._open())
        finally:
            self._begin()

    def _write(self, file: h5py.File) -> None:
        rows = pd.concat(self._rows) if self._rows else pd.DataFrame({"token_ids": [], "tokens": []})
        described = rows.drop(columns="token_ids")
        index = described.filter(["trace_id", "source_row", *CAPTURE_COLUMNS])
        lines = {"traces": rows_as_json(described), "index": rows_as_json(index), "skipped": self._skipped}
        datasets: dict[str, NDArray[Any]] = {
            # As bytes, since HDF5's strings lie in a heap that has no checksum.
            **{name: np.frombuffer("\n".join(texts).encode(), np.uint8) for name, texts in lines.items()},
            "token_ids": np.concatenate([np.empty(0, np.int32), *rows["token_ids"]]),
            "token_offsets": np.cumsum([0, *map(len, rows["token_ids"])]),
            # Cutting to the finished batches drops whatever an interrupted one left.
            **{name: np.concatenate(arrays)[: len(rows)] for name, arrays in self._arrays.items()},
        }
        if "states" in file:
            datasets["state_offsets"] = np.cumsum([0, *rows["tokens"]])
            for dataset in [*file["states"].values(), *file["checksums/states"].values()]:
                dataset.resize(self._tokens, axis=0)
        _put(file, datasets)

    def write_whole(self, path: Path, datasets: Mapping[str, NDArray[Any]]) -> None:
        with self._stack:
            _put(self._open(path), datasets)

    def __enter__(self) -> ShardWriter:
        return self

    def __exit__(self, *error: object) -> None:
        self.commit()
