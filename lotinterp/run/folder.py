"""A run's folder: its study.toml, its requests, and the tables that those name. Stages write through it."""

import os
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import pandas as pd
import tomli_w
from pydantic import ValidationError

from lotinterp.compaction import read_despite_compaction
from lotinterp.damage import Damaged, OnDamage, intact, refuse
from lotinterp.errors import InputError
from lotinterp.files import check_format, exists, listed, read_toml, write_text
from lotinterp.run import format_2
from lotinterp.run.parts import read_part, write_part
from lotinterp.run.record import FORMAT, Record
from lotinterp.run.requests import CHANGE_FILES, GenerationRequest, Requests, read_requests, write_change
from lotinterp.traces import table_hash

STUDY_FILE = "study.toml"
GENERATED_FILES = "traces/generated-*.parquet"
FAILURE_FILES = "failures/*.parquet"
FACT_FILES = "questions/*.parquet"
TRANSLATION_FILES = "translations/*/*.parquet"
SCORE_FILES = "scores/*/part-*.parquet"
SHARD_FILES = "activations/*/*.h5"
# The last table of study.toml. A file that is cut between two lines is still valid TOML.
_END = "end_of_file"
_DELETE_STUDY_FILE = "Delete it, and repeat the command that made the run, which keeps all work."
_LIBRARIES = ("lotinterp", "torch", "transformers", "sentence-transformers", "lingua-language-detector")


def _has_run_files(path: Path) -> bool:
    return any(any(path.glob(pattern)) for pattern in (CHANGE_FILES, GENERATED_FILES, format_2.ADDED_FILES))


def read_study_file(run: Path) -> dict[str, Any]:
    """A run's study.toml, if it is whole."""
    path, advice = run / STUDY_FILE, "Repeat the command that made the run, which writes it again and keeps all work."
    try:
        document = read_toml(path)
    except (InputError, FileNotFoundError) as error:
        raise Damaged(path, "it is not valid TOML" if path.exists() else "it is missing", advice) from error
    record = document.get("record")
    if not isinstance(record, dict) or "format" not in record or (record["format"] == FORMAT and _END not in record):
        raise Damaged(path, "its end is missing", advice)
    check_format(run, record["format"], 2, FORMAT)
    record.pop(_END, None)
    return document


@dataclass
class RunFolder:
    path: Path
    settings: dict[str, Any] = field(default_factory=dict)
    record: Record = field(default_factory=Record)
    requests: Requests = field(default_factory=Requests)
    on_damage: OnDamage = refuse
    # For a dry run: changes stay in memory.
    dry: bool = False
    _cache: dict[str, tuple[list[Path], Any]] = field(default_factory=dict, init=False, repr=False)
    _unsaved_tables: dict[str, pd.DataFrame] = field(default_factory=dict, init=False, repr=False)
    # As they were last read or saved. Only what differs from these is this command's to write.
    _saved: dict[str, Any] = field(default_factory=dict, init=False, repr=False)
    _saved_requests: Requests = field(default_factory=Requests, init=False, repr=False)
    # What a run of format 2 asks for without saying so. Its first change writes that down.
    _implied: Requests | None = field(default=None, init=False, repr=False)

    @staticmethod
    def exists(path: Path) -> bool:
        if path.is_dir() and _has_run_files(path):
            return True
        return (path / STUDY_FILE).is_file() and isinstance(read_toml(path / STUDY_FILE).get("record"), dict)

    @classmethod
    def open(cls, path: str | Path, on_damage: OnDamage = refuse) -> RunFolder:
        folder = cls(Path(path), on_damage=on_damage)
        if not cls.exists(folder.path):
            raise InputError(f"{path}: {'not a run' if folder.path.exists() else 'no such folder'}.")
        try:
            folder.settings = read_study_file(folder.path)
        except Damaged as damage:
            on_damage(damage)
        record = folder.settings.pop("record", None)
        folder.requests, is_upgraded = read_requests(folder.path)
        if not is_upgraded and (record is None or record["format"] == 2):
            folder._implied = implied = format_2.implied_requests(folder.path, folder.settings)
            folder.requests.sources, folder.requests.captures = list(implied.sources), list(implied.captures)
        if record is None:
            record = {"revisions": {own.model: own.revision for own in folder.requests.generation if own.revision}}
        elif record["format"] == 2:
            record = format_2.upgraded_record(record, folder.settings, folder.requests)
        try:
            folder.record = Record.model_validate(record | {"format": FORMAT})
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise Damaged(folder.path / STUDY_FILE, f"record.{place} is not valid", _DELETE_STUDY_FILE) from error
        folder._saved, folder._saved_requests = folder._document(), folder.requests.copy()
        return folder

    @classmethod
    def open_or_new(cls, path: str | Path, on_damage: OnDamage = refuse) -> RunFolder:
        """The run in this folder, or a new one, of which nothing is written until it is saved."""
        folder = Path(path)
        # Listed first: study.toml is a run's first file, so one that another worker begins meanwhile is recognised.
        taken = folder.exists() and (folder.is_file() or bool(listed(folder, "*")))
        if cls.exists(folder):
            return cls.open(folder, on_damage)
        if taken:
            raise InputError(f"{folder} exists and is not a run. Choose a new or an empty folder.")
        return cls(folder, on_damage=on_damage)

    def read_once[Contents](
        self, key: str, list_files: Callable[[], list[Path]], read: Callable[[list[Path]], Contents]
    ) -> Contents:
        """Cache what `read` makes of the listed files. They never change, so it holds until the list does."""
        if key not in self._cache or self._cache[key][0] != list_files():
            self._cache.pop(key, None)
            self._cache[key] = read_despite_compaction(list_files, read)
        return self._cache[key][1]

    def table(self, name: str) -> pd.DataFrame | None:
        """A table that a request names, or None if it is not there."""

        def read(paths: list[Path]) -> list[pd.DataFrame]:
            return [format_2.upgraded_import(name, table) for _, table in intact(paths, read_part, self.on_damage)]

        tables = self.read_once(name, lambda: [path] if exists(path := self.path / name) else [], read)
        return tables[0].copy(deep=False) if tables else self._unsaved_tables.get(name)

    def add_table(self, prefix: str, table: pd.DataFrame) -> str:
        """Name a table by its contents, and write it at the next `save` unless it is there."""
        name = f"{prefix}{table_hash(table)}.parquet"
        if self.table(name) is None:
            self._unsaved_tables[name] = table
        return name

    def section(self, name: str) -> dict[str, Any]:
        return self.settings.get(name, {})

    def update(self, **settings: Any) -> None:
        self.settings |= without_none(settings)

    def ask_for(self, request: GenerationRequest) -> None:
        """Add a request to those in force."""
        self._refuse_clash(request, self.requests.generation)
        if not request.is_among(self.requests.generation):
            self.requests.generation.append(request)

    def save(self, **settings: Any) -> None:
        """Write what this command has changed, with these settings, and keep what others have written meanwhile."""
        self.update(**settings)
        for key in self._saved_requests.command_keys() - self.requests.command_keys() - {"study"}:
            self.record.commands.pop(str(key), None)
        is_new = not exists(self.path / STUDY_FILE)
        changed = (self._document(), self.requests) != (self._saved, self._saved_requests)
        if self.dry or not (is_new or changed or self._unsaved_tables):
            return
        self.require_writable()
        if is_new:
            self._save_document()
        # Facts go before the request that names them, and imported traces after: a kill then shows as missing work.
        self._save_tables("questions/")
        self._save_requests()
        self._save_document()
        self._save_tables("")

    def begin_work(self) -> None:
        """Before anything is computed: check that it can be saved, and record the libraries' versions."""
        self.require_writable()
        for library in _LIBRARIES:
            with suppress(PackageNotFoundError):
                self.record.versions[library] = version(library)
        self.save()

    @property
    def is_writable(self) -> bool:
        return not self.path.exists() or os.access(self.path, os.W_OK)

    def require_writable(self) -> None:
        if not self.is_writable:
            raise InputError(self.read_only_advice())

    def read_only_advice(self) -> str:
        run, name = shlex.quote(str(self.path)), self.path.resolve().name
        copy, report = shlex.quote(f"{name}-copy"), shlex.quote(f"{name}-report")
        return (
            f"{self.path} is read-only. Work on a copy: cp -r {run} {copy} && chmod -R u+w {copy} . "
            f"A report can also go elsewhere: lotinterp report {run} --out {report}"
        )

    def _document(self) -> dict[str, Any]:
        return deepcopy(self.settings) | {"record": self.record.model_dump(exclude_none=True)}

    def _save_document(self) -> None:
        ours = self._document()
        theirs = read_study_file(self.path) if exists(self.path / STUDY_FILE) else None
        if theirs is None or theirs["record"]["format"] != FORMAT:
            document = without_none(ours)
        elif (document := _with_changes(theirs, self._saved, ours)) == theirs:
            document = {}
        if document:
            record = document.pop("record") | {_END: {}}
            write_text(self.path / STUDY_FILE, tomli_w.dumps(document | {"record": record}, multiline_strings=False))
        self._saved = ours

    def _save_tables(self, prefix: str) -> None:
        for name in [name for name in self._unsaved_tables if name.startswith(prefix)]:
            write_part(self.path / name, self._unsaved_tables.pop(name))

    def _save_requests(self) -> None:
        if self._implied is not None:
            write_change(self.path, Requests(), self._implied, number=0)
            self._implied = None
        if self.requests == (before := self._saved_requests):
            return
        write_change(self.path, before, self.requests)
        self._saved_requests, (in_force, _) = self.requests.copy(), read_requests(self.path)
        for request in self.requests.generation:
            if request not in before.generation:
                self._refuse_clash(request, in_force.generation)

    def _refuse_clash(self, request: GenerationRequest, others: list[GenerationRequest]) -> None:
        if difference := request.clash(others):
            raise InputError(
                f"{self.path} holds traces of {request.model} with {difference}. "
                "Use another --out, or keep both apart with --condition NAME."
            )


def _with_changes(theirs: Mapping[str, Any], before: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """A three-way merge. A section of settings changes as a whole, and the record's tables entry by entry."""
    merged = {key: (theirs if ours.get(key) == before.get(key) else ours).get(key) for key in {**theirs, **ours}}
    merged["record"] = record = dict(ours["record"])
    for name, table in ours["record"].items():
        if isinstance(table, dict):
            old = before.get("record", {}).get(name, {})
            changed = {key: value for key, value in table.items() if value != old.get(key)}
            removed = dict.fromkeys(old.keys() - table.keys())
            record[name] = table | theirs.get("record", {}).get(name, {}) | changed | removed
    return without_none(merged)


def without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    """TOML has no null."""
    return {k: without_none(v) if isinstance(v, Mapping) else v for k, v in values.items() if v is not None}
