"""Study files and capture presets, given as a path or by the name of a bundled one."""

import os
from pathlib import Path
from typing import Any

from lotinterp.errors import InputError, suggestion
from lotinterp.readers.toml_files import read_written_toml
from lotinterp.settings import AnalysisSettings, CaptureSettings, Settings

_FOLDERS = {"study": "studies", "preset": "presets"}


def find(kind: str, name: str | Path, place: str = "") -> Path:
    bundled = {
        path.stem: path for path in sorted((Path(__file__).parents[1] / "bundled" / _FOLDERS[kind]).glob("*.toml"))
    }
    # Path.is_file would raise on a name that is too long for a file.
    if os.path.isfile(name):  # noqa: PTH113
        return Path(name)
    if str(name) not in bundled:
        raise InputError(f"{place}{name}: no such file or bundled {kind}. {suggestion(str(name), bundled)}")
    return bundled[str(name)]


class _Preset(Settings):
    capture: CaptureSettings = CaptureSettings()
    analysis: AnalysisSettings = AnalysisSettings()


def read_preset(name: str | Path | None) -> dict[str, Any]:
    """A preset's settings, by section."""
    if name is None:
        return {}
    path = find("preset", name)
    return _Preset.parse(read_written_toml(path), str(path)).given()
