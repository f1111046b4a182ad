"""What a store holds, as written in its manifest.json."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from lotinterp.damage import DELETE_IT, decoding
from lotinterp.files import check_format, write_text
from lotinterp.hashing import digest
from lotinterp.settings import CaptureSettings, Role

FORMAT = 2
_FILE = "manifest.json"
# The reading of the plain logit lens, and what a store with the lens keeps beside its shards.
PLAIN, TOKENIZER_FILE = "plain", "lens/tokenizer.json"


def reading_name(key: str) -> str:
    """A file's reading is stored as STEM@HASH."""
    return key.rpartition("@")[0] or key


def null_file(reading: str) -> str:
    return f"lens/null-{reading}.json"


class Manifest(BaseModel):
    format: int = FORMAT
    model: str
    # A hub commit, or a hash of the weights.
    model_identity: str
    settings: dict[str, Any]
    layers: list[int]
    model_layers: int
    hidden: int
    scripts: list[str]
    tokenizer: str

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / _FILE).is_file()

    @classmethod
    def read(cls, folder: Path) -> Manifest:
        with decoding(folder / _FILE, DELETE_IT):
            values = json.loads((folder / _FILE).read_bytes())
            check_format(folder, values["format"], FORMAT)
            return cls.model_validate(values)

    def write(self, folder: Path) -> None:
        write_text(folder / _FILE, self.model_dump_json(indent=2))

    def setting(self, name: str) -> Any:
        return with_defaults(self.settings)[name]

    @property
    def readings(self) -> dict[str, str]:
        """The lens's readings, each with its key in the shards."""
        return {reading_name(key): key for key in [PLAIN, *self.setting("lens_readings")]}

    def covers(self, model_identity: str, settings: dict[str, Any]) -> bool:
        """Whether this store has all that a capture with these settings would have."""
        return model_identity == self.model_identity and serves(self.settings, settings)


def with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    omitted = CaptureSettings.with_role(Role.OMITTED_AT_DEFAULT)
    return {name: CaptureSettings.model_fields[name].default for name in omitted} | settings


def has_setting(stored: dict[str, Any], name: str, wanted: Any) -> bool:
    own = with_defaults(stored).get(name, wanted)
    if name == "lens_readings":
        return set(map(reading_name, own)) == {Path(reading).stem for reading in wanted} - {PLAIN}
    return own == wanted


def serves(stored: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """A store that has the lens or other extra arrays also serves a request for means alone."""
    stored, wanted = with_defaults(stored), with_defaults(wanted)
    unasked = [name for name in CaptureSettings.with_role(Role.EXTRA_ARRAYS) if not wanted[name]]
    unasked += [] if wanted["lens"] else CaptureSettings.with_role(Role.LENS_ONLY)
    return stored == wanted | {name: stored[name] for name in unasked}


def drops_loops(span: str) -> bool:
    """A loop would swamp a centroid or the lens. Its prompt is like any other."""
    return "prompt" not in span


def store_name(model: str, model_identity: str, settings: dict[str, Any]) -> str:
    readable = re.sub(r"[^\w.-]+", "_", f"{Path(model).name}-{settings['site']}-{settings['span']}")
    return f"{readable}-{digest(model_identity, settings)}"
