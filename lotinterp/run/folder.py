"""The run's folder and its study.toml."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from lotinterp.damage import Contents, OnDamage, refuse
from lotinterp.errors import InputError
from lotinterp.files import check_format, read_toml, write_text
from lotinterp.run.draws import Draw, read_draws, write_draws
from lotinterp.run.record import Record

FORMAT = 2
_FILE = "study.toml"
_LIBRARIES = ("lotinterp", "torch", "transformers", "sentence-transformers", "lingua-language-detector")


@dataclass
class Run:
    path: Path
    settings: dict[str, Any]
    record: Record
    on_damage: OnDamage = refuse
    _read: dict[str, tuple[set[Path], Any]] = field(default_factory=dict, init=False, repr=False)
    # As they were last read or saved. Only what differs from these is this command's to write.
    _saved: dict[str, Any] = field(default_factory=dict, init=False)
    _saved_draws: list[Draw] = field(default_factory=list, init=False)

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / _FILE).is_file() and isinstance(read_toml(path / _FILE).get("record"), dict)

    @classmethod
    def open(cls, path: str | Path, on_damage: OnDamage = refuse) -> "Run":
        folder = Path(path)
        if not cls.exists(folder):
            raise InputError(f"{folder}: {'not a run' if folder.exists() else 'no such folder'}.")
        settings = read_toml(folder / _FILE)
        record = settings.pop("record")
        check_format(folder, record.get("format"), FORMAT)
        try:
            run = cls(folder, settings, Record.model_validate(record | {"draws": read_draws(folder)}), on_damage)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(f"{folder / _FILE} is damaged at record.{place}.") from error
        run._saved, run._saved_draws = run._document(), list(run.record.draws)
        return run

    @classmethod
    def at(cls, path: str | Path, on_damage: OnDamage = refuse) -> "Run":
        """The run in this folder, or a new one, of which nothing is written until it is saved."""
        folder = Path(path)
        # Listed first: study.toml is a run's first file, so one that another worker begins meanwhile is recognised.
        taken = folder.exists() and (folder.is_file() or any(not p.name.startswith(".") for p in folder.iterdir()))
        if cls.exists(folder):
            return cls.open(folder, on_damage)
        if taken:
            raise InputError(f"{folder} exists and is not a run. Choose a new or an empty folder.")
        return cls(folder, {}, Record(format=FORMAT), on_damage)

    def read_once(self, pattern: str, read: Callable[[], Contents]) -> Contents:
        """What `read` makes of the files of this pattern. They never change, so it holds until there are others."""
        paths = set(self.path.glob(pattern))
        if pattern not in self._read or self._read[pattern][0] != paths:
            self._read.pop(pattern, None)
            self._read[pattern] = paths, read()
        return self._read[pattern][1]

    def section(self, name: str) -> dict[str, Any]:
        return self.settings.get(name, {})

    def update(self, **settings: Any) -> None:
        self.settings |= _without_none(settings)

    def ask_for(self, draw: Draw) -> None:
        """Add a draw to those in force."""
        self._refuse_clash(draw, self.record.draws)
        if draw not in self.record.draws:
            self.record.draws.append(draw)

    def save(self, **settings: Any) -> None:
        """Write what this command has changed, with these settings, and keep what others have written meanwhile."""
        self.update(**settings)
        path, ours = self.path / _FILE, self._document()
        theirs = read_toml(path) if path.exists() else None
        document = ours if theirs is None else _with_changes(theirs, self._saved, ours)
        text = tomli_w.dumps(document, multiline_strings=False)
        if theirs is None or text != tomli_w.dumps(theirs, multiline_strings=False):
            write_text(path, text)
        self._saved = ours
        self._save_draws()

    def record_versions(self) -> None:
        """Note the libraries that are about to compute something."""
        for library in _LIBRARIES:
            with suppress(PackageNotFoundError):
                self.record.versions[library] = version(library)
        self.save()

    def _document(self) -> dict[str, Any]:
        return deepcopy(self.settings) | {"record": self.record.model_dump(exclude={"draws"}, exclude_none=True)}

    def _save_draws(self) -> None:
        draws, saved = self.record.draws, self._saved_draws
        if draws == saved:
            return
        replaces = draws[: len(saved)] != saved
        new = draws if replaces else draws[len(saved) :]
        write_draws(self.path, new, replaces=replaces)
        self._saved_draws, in_force = list(draws), read_draws(self.path)
        for draw in new:
            self._refuse_clash(draw, in_force)

    def _refuse_clash(self, draw: Draw, others: list[Draw]) -> None:
        if difference := draw.clash(others):
            raise InputError(
                f"{self.path} holds traces of {draw.model} with {difference}. "
                "Use another --out, or keep both apart with --condition NAME."
            )


def _with_changes(theirs: Mapping[str, Any], before: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """A section of settings changes as a whole, and the record's tables entry by entry."""
    merged = {key: (theirs if ours.get(key) == before.get(key) else ours).get(key) for key in {**theirs, **ours}}
    merged["record"] = record = dict(ours["record"])
    for name, table in ours["record"].items():
        if isinstance(table, dict):
            old = before.get("record", {}).get(name, {})
            changed = {key: value for key, value in table.items() if value != old.get(key)}
            removed = dict.fromkeys(old.keys() - table.keys())
            record[name] = table | theirs.get("record", {}).get(name, {}) | changed | removed
    return _without_none(merged)


def _without_none(values: Mapping[str, Any]) -> dict[str, Any]:
    return {k: _without_none(v) if isinstance(v, Mapping) else v for k, v in values.items() if v is not None}
