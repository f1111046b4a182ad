"""Tables kept as immutable Parquet parts, which many writers can add to without a lock."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lotinterp.compaction import compact
from lotinterp.damage import OnDamage, decoding, intact, refuse
from lotinterp.files import SAVE_EVERY_SECONDS, atomic, exists, unique_name
from lotinterp.hashing import digest
from lotinterp.traces import is_missing

_JSON_COLUMNS, _SHAPE = b"lotinterp.json_columns", b"lotinterp.shape"
# Damage to a file costs all that it holds.
_MOST_JOINED_BYTES = 16 * 2**20


def write_part(path: Path, frame: pd.DataFrame) -> None:
    """Write a table. A column of objects or of mixed types, which Parquet would alter, is kept as JSON."""
    arrays = {str(name): _as_arrow(column) for name, column in frame.items()}
    as_json = [name for name, array in arrays.items() if array is None]
    for name in as_json:
        arrays[name] = pa.array([None if is_missing(v) else json.dumps(v, default=_plain) for v in frame[name]])
    with atomic(path) as temporary:
        table = pa.table(arrays, metadata={_JSON_COLUMNS: json.dumps(as_json)})
        table = table.replace_schema_metadata(table.schema.metadata | {_SHAPE: _shape(table)})
        pq.write_table(table, temporary, compression="zstd", write_page_checksum=True)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _as_arrow(column: pd.Series) -> Any:
    try:
        array = pa.array(column, from_pandas=True)
    except pa.ArrowException, OverflowError:
        return None
    # Parquet writes deeper lists than it reads.
    return None if "struct" in str(array.type) or str(array.type).count("list<") > 8 else array


def _read_table(path: Path) -> pa.Table:
    # With the bytes in memory, any error is one of the file, and none of the file system.
    data = pa.BufferReader(path.read_bytes())
    with decoding(path), pq.ParquetFile(data, page_checksum_verification=True) as file:
        table = file.read(use_threads=False)
        # Page checksums leave out the footer, and with it the count of rows and the columns' names.
        if table.schema.metadata[_SHAPE] != _shape(table):
            raise ValueError("its rows or columns are not those that were written")
        return table


def _shape(table: pa.Table) -> bytes:
    return digest(table.num_rows, table.column_names, json.loads(table.schema.metadata[_JSON_COLUMNS])).encode()


def _as_frame(table: pa.Table) -> pd.DataFrame:
    frame = table.to_pandas(integer_object_nulls=True, use_threads=False)
    for name in json.loads(table.schema.metadata[_JSON_COLUMNS]):
        frame[name] = pd.Series([None if is_missing(v) else json.loads(v) for v in frame[name]], dtype=object)
    return frame


def read_part(path: Path) -> pd.DataFrame:
    return _as_frame(_read_table(path))


def read_column(path: Path, name: str) -> list[Any]:
    """One column, or nothing if the file is damaged. It is for counting, and reads no other column."""
    try:
        return pq.read_table(path, columns=[name], use_threads=False)[name].to_pylist()
    except pa.ArrowException, OSError:
        return []


def read_parts(
    paths: Iterable[Path], on_damage: OnDamage, upgrade: Callable[[pd.DataFrame], pd.DataFrame] = lambda frame: frame
) -> pd.DataFrame:
    """In the order of their names. A slow job leaves many small parts, which are joined before pandas sees them."""
    tables = (table for _, table in intact(paths, _read_table, on_damage))
    alike = groupby(tables, lambda table: (table.schema, table.schema.metadata[_JSON_COLUMNS]))
    frames = [upgrade(_as_frame(pa.concat_tables(group))) for _, group in alike]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def compact_parts(folder: Path, pattern: str, key: str) -> None:
    """Join the small parts that have the column `key`. Those of format 2 lack it, and are never rewritten."""

    def kind(path: Path) -> bool | None:
        with decoding(path):
            return key in pq.read_schema(path).names or None

    def join(parts: list[Path], joined: Path) -> None:
        rows = read_parts(parts, refuse)
        # A part that another process has deleted is skipped in reading.
        if not all(exists(part) for part in parts):
            raise FileNotFoundError(parts[0])
        write_part(joined, rows)
        _read_table(joined)

    compact(folder, pattern, _MOST_JOINED_BYTES, kind, join)


class PartWriter:
    """Collects finished rows, and writes them as a part every few seconds."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder, self._prefix = folder, prefix
        self._rows: list[dict[str, Any]] = []
        self._saved_at = time.monotonic()

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        self._rows += rows
        if time.monotonic() - self._saved_at >= SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        if self._rows:
            write_part(self._folder / f"{self._prefix}-{unique_name()}.parquet", pd.DataFrame(self._rows))
            self._rows, self._saved_at = [], time.monotonic()


@contextmanager
def part_writer(folder: Path, prefix: str = "part") -> Iterator[PartWriter]:
    """A writer that saves what is finished on the way out, also after an error."""
    writer = PartWriter(folder, prefix)
    try:
        yield writer
    finally:
        writer.save()
