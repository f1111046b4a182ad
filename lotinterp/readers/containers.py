"""The kinds of file that hold records, by suffix."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from stat import S_ISREG
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lotinterp.errors import InputError
from lotinterp.readers.archives import open_archive
from lotinterp.readers.delimited import read_delimited
from lotinterp.readers.hub_datasets import is_dataset, read_dataset
from lotinterp.readers.json_files import parse_json, read_json, read_json_lines
from lotinterp.readers.limits import check_unpacked_size
from lotinterp.readers.source import Source
from lotinterp.readers.text_files import filled_lines, reading
from lotinterp.readers.workbooks import read_workbook

_BYTES_PER_CELL = 8


def _parquet(path: Path, _: Mapping[str, str]) -> Source:
    # pandas keeps JSON of its own in the file, and trusts it.
    with reading(path, pa.ArrowException, ValueError, KeyError, TypeError):
        held = pq.read_metadata(path)
        size = sum(held.row_group(group).total_byte_size for group in range(held.num_row_groups))
        # A run of equal values takes no room in the file.
        check_unpacked_size(path, max(size, _BYTES_PER_CELL * held.num_rows * held.num_columns))
        frame = pd.read_parquet(path, to_pandas_kwargs={"integer_object_nulls": True})
        named_index = [name for name in frame.index.names if name is not None and name not in frame]
        return Source(path, "row", enumerate(frame.reset_index(named_index).to_dict("records"), 1))


def _inspect_archive(path: Path, _: Mapping[str, str]) -> Source:
    remarks: Counter[str] = Counter()

    def members(*prefixes: str) -> Iterator[Any]:
        with open_archive(path) as archive:
            # A sample that was retried is written again under the same name, and the last one counts.
            for name in sorted({n for n in archive.namelist() if n.startswith(prefixes) and n.endswith(".json")}):
                yield parse_json(archive.read(name).decode(), f"{path}, {name}", remarks)

    # An evaluation that was interrupted has only its journal.
    headers = list(members("_journal/start.json", "header.json"))
    if not headers or not isinstance(headers[-1], dict):
        raise InputError(f"{path}: not an Inspect log, for it holds no header.json.")
    return Source(path, "sample", enumerate(members("samples/"), 1), headers[-1], remarks)


_CONTAINERS: dict[str, Callable[[Path, Mapping[str, str]], Source]] = {
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".parquet": _parquet,
    ".xlsx": read_workbook,
    ".eval": _inspect_archive,
}
SUFFIXES = tuple(_CONTAINERS)
# Excel keeps a lock named ~$NAME beside a workbook that is open.
TABLE_FILE = re.compile(rf"^(?!~\$)(?P<stem>.*)(?:{'|'.join(map(re.escape, SUFFIXES))})(?:\.gz)?$", re.IGNORECASE)


def open_source(path: Path, columns: Mapping[str, str], plain_text: bool = False) -> Source:
    """The records of a file. The keys of `columns` tell a header from a title, and `plain_text` admits lines."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    with reading(path):
        if is_dataset(path):
            return read_dataset(path)
        if not S_ISREG(path.stat().st_mode):
            raise InputError(f"{path}: a folder or a pipe, where a file is needed.")
    if suffix in _CONTAINERS:
        return _CONTAINERS[suffix](path, columns)
    if suffix in (".txt", "") and plain_text:
        return Source(path, "line", filled_lines(path))
    kinds = ", ".join([*SUFFIXES, *[".txt"] * plain_text])
    raise InputError(f"{path}: cannot read this kind of file. Use one of {kinds}.")
