"""Zip archives, which Inspect's logs and Excel's workbooks are."""

# Inspect compresses its archives with Zstandard.
import zipfile
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from pathlib import Path

from lotinterp.readers.limits import check_unpacked_size
from lotinterp.readers.text_files import reading


@contextmanager
def open_archive(path: Path) -> Iterator[zipfile.ZipFile]:
    # zipfile meets a password or an unknown compression with a RuntimeError.
    with reading(path, zipfile.BadZipFile, ZstdError, RuntimeError), zipfile.ZipFile(path) as archive:
        check_unpacked_size(path, sum(member.file_size for member in archive.infolist()))
        yield archive
