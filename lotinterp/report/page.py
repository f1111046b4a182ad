"""Writing a report's files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lotinterp import __version__
from lotinterp.damage import DELETE_IT, decoding
from lotinterp.errors import InputError
from lotinterp.files import atomic, write_text
from lotinterp.hashing import digest
from lotinterp.progress import note
from lotinterp.run.folder import Run
from lotinterp.settings import AnalysisSettings

PAGE = "report.html"
# What the last report was made from, and the files that it wrote.
_STAMP = ".report.json"


def write_report(run: str | Path, *, only_if_changed: bool = False, **settings: Any) -> Path:
    """Write a run's report.html, tables/ and figures/. `settings` are those of the `analysis` section."""
    opened = _open(run, settings)
    if only_if_changed and is_current(opened):
        note("Reporting: nothing has changed.")
    else:
        _write([opened], opened.path, _inputs_digest(opened))
        opened.save()
    return opened.path / PAGE


def is_current(run: Run) -> bool:
    """Whether the run has a whole report of all that it now holds."""
    stamp = _stamp(run.path)
    return stamp["inputs"] == _inputs_digest(run) and all((run.path / name).exists() for name in stamp["files"])


def compare_runs(runs: Sequence[str | Path], out: str | Path | None = None, **settings: Any) -> Path:
    """Write one report on these runs into the folder `out`, by default `comparison` within the first run.

    Each run is analysed by its own settings and by `settings`, which are not saved in it.
    """
    if isinstance(runs, str | Path) or not runs:
        raise InputError("Give a list of the runs to report on.")
    opened = [_open(run, settings) for run in runs]
    folder = Path(out) if out else opened[0].path / "comparison"
    is_ours = (folder / _STAMP).exists() and not Run.exists(folder)
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} holds something other than an earlier comparison. Choose another with --out.")
    _write(opened, folder, None)
    return folder / PAGE


def _open(path: str | Path, settings: dict[str, Any]) -> Run:
    run = Run.open(path)
    run.update(analysis=AnalysisSettings.parse(run.section("analysis") | settings).model_dump())
    return run


def _stamp(folder: Path) -> dict[str, Any]:
    stamp = folder / _STAMP
    with decoding(stamp, DELETE_IT):
        return json.loads(stamp.read_bytes()) if stamp.exists() else {"inputs": None, "files": []}


def _write(runs: list[Run], folder: Path, inputs: str | None) -> None:
    from lotinterp.report.assembly import report_files

    files, previous = report_files(runs, PAGE), _stamp(folder)["files"]
    # Until the last file is written, the stamp claims the files and vouches for none.
    write_text(folder / _STAMP, json.dumps({"inputs": None, "files": [*previous, *files]}))
    for name, content in files.items():
        with atomic(folder / name) as temporary:
            temporary.write_bytes(content)
    # Numbers of an earlier report must not linger beside this one's.
    for path in [*folder.glob("tables/*"), *folder.glob("figures/*")]:
        name = path.relative_to(folder).as_posix()
        if name in previous and name not in files:
            path.unlink(missing_ok=True)
    write_text(folder / _STAMP, json.dumps({"inputs": inputs, "files": list(files)}))


def _inputs_digest(run: Run) -> str:
    """Parts and shards never change, so their names stand for their contents."""
    patterns = ("traces/*.parquet", "scores/*/*.parquet", "activations/*/*.h5", "activations/*/examples/*.json")
    names = sorted(path.name for pattern in patterns for path in run.path.glob(pattern))
    return digest(__version__, run.settings, run.record.model_dump(exclude={"commands"}), names)
