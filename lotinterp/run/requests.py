"""What a run asks for: generated traces, imported files and activations.

Each change is a file of its own in draws/, so that commands that run at once lose none of each other's.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel
from pydantic_core import to_jsonable_python

from lotinterp import languages
from lotinterp.damage import DELETE_IT, decoding
from lotinterp.files import listed, unique_name, write_text
from lotinterp.hashing import digest
from lotinterp.run.record import FORMAT
from lotinterp.store.manifest import reading_name

DEFAULT_CONDITION = "default"
CHANGE_FILES = "draws/[0-9]*-*.json"
JsonTable = Annotated[dict[str, Any], AfterValidator(to_jsonable_python)]


class Slot(NamedTuple):
    """One sample of one prompt under one language's settings. A run holds one trace for it."""

    settings_hash: str
    prompt_hash: str
    sample: int


class GenerationRequest(BaseModel):
    """The traces that one command asked of one model under one condition."""

    model: str
    condition: str
    # The resolved settings that all its languages share.
    settings: JsonTable
    # For each language, a hash of everything that decides its traces. Free thinking is the language "".
    recipes: dict[str, str]
    # A hash of each question's id, prompt and input language.
    questions: list[str]
    # For each language, the usable traces that each of those questions needs.
    wanted: dict[str, list[int]]
    samples: int
    # Above `samples` where an unusable trace is replaced by a spare draw.
    most_samples: int
    # The languages that have a set of their own, and whether all together make a mixed one.
    single: list[str]
    mixed: bool
    # The table with the questions' golds and other columns. Format 2 had none, and kept them in the traces.
    facts: str | None = None
    # The model's commit, from which a damaged study.toml is restored.
    revision: str | None = None

    @property
    def command_key(self) -> str:
        return f"traces {digest(self.model_dump(exclude={'facts', 'revision'}))}"

    @property
    def is_derived(self) -> bool:
        """Whether it edits the model's states or continues other traces."""
        return "intervention" in self.settings or "continuation" in self.settings

    @property
    def arm(self) -> tuple[str, str]:
        return self.model, self.condition

    def slots(self, usable: Mapping[Slot, bool]) -> Iterator[tuple[str, Slot, bool]]:
        """The language and slot of each trace that counts, and whether it is a spare draw.

        Samples are taken in order until enough are usable, and one that is not drawn yet is expected to be. So
        neither an interruption nor what earlier settings drew changes the outcome.
        """
        for label, counts in self.wanted.items():
            for question, wanted in zip(self.questions, counts, strict=True):
                for slot in self.slots_of(label, question, wanted, usable):
                    yield label, slot, slot.sample >= wanted

    def slots_of(self, label: str, question: str, wanted: int, usable: Mapping[Slot, bool]) -> Iterator[Slot]:
        needed, recipe = wanted, self.recipes[label]
        for sample in range(wanted * self.most_samples // self.samples):
            yield (slot := Slot(recipe, question, sample))
            needed -= usable.get(slot, True)
            if not needed:
                break

    def missing(self, usable: Mapping[Slot, bool]) -> dict[Slot, str]:
        """The slots to draw next, with their languages. By question, so that a partial run covers every language."""
        ranks = {question: rank for rank, question in enumerate(self.questions)}
        slots = [(slot, label) for label, slot, _ in self.slots(usable) if slot not in usable]
        return dict(sorted(slots, key=lambda item: ranks[item[0].prompt_hash]))

    def clash(self, earlier: Iterable[GenerationRequest]) -> str | None:
        """Under one model and condition, a run holds one experiment. How an earlier request differs, if one does."""
        for other in earlier:
            if other.arm != self.arm:
                continue
            for name in other.settings | self.settings:
                before, now = other.settings.get(name), self.settings.get(name)
                if before != now:
                    return f"{name} = {before!r}, not {now!r}"
            recipes = {languages.spelling(label): recipe for label, recipe in other.recipes.items()}
            for label, recipe in self.recipes.items():
                if recipes.get(languages.spelling(label), recipe) != recipe:
                    return f"another prefix, system prompt, instruction or stop_loops for {label or 'free thinking'}"
        return None

    def is_among(self, earlier: list[GenerationRequest]) -> bool:
        """Whether asking for it again would change nothing. Of several tables of facts, the last one counts."""
        same_arm = [other for other in earlier if other.arm == self.arm]
        return self in same_arm and same_arm[-1].facts == self.facts


class Source(BaseModel):
    """The traces of one imported file or table."""

    # Its Parquet file within the run, and the number of traces there.
    table: str
    traces: int | None = None
    # Hashes of the file's absolute path and of its path from the run. Either one recognises the file again.
    origin: str
    relative_origin: str | None = None
    path: str | None = None
    # "study", or the import that named it.
    command_key: str | None = None


class CaptureRequest(BaseModel):
    """The activations of one model under one set of capture settings."""

    # The store's folder under activations/.
    name: str
    model: str
    model_identity: str
    settings: JsonTable
    # The traces that it is for: the model's own, all, or those of a table that was given to `dump`.
    traces: Literal["own", "all", "given"]

    @property
    def command_key(self) -> str:
        return f"activations {self.name}"

    def is_another_lens_for(self, other: CaptureRequest) -> bool:
        """Whether the two differ only in how many positions the lens reads, or in a lens file's contents."""

        def rest(own: CaptureRequest) -> tuple[str, dict[str, Any]]:
            readings = list(map(reading_name, own.settings.get("lens_readings", [])))
            return own.model_identity, own.settings | {"lens_positions": None, "lens_readings": readings}

        return self.name != other.name and self.settings != other.settings and rest(self) == rest(other)


class _Change(BaseModel):
    """Each list is added to those before it, or replaces them."""

    format: int = 2
    replaces: bool = False
    draws: list[GenerationRequest] = []
    replaces_sources: bool = False
    sources: list[Source] = []
    replaces_captures: bool = False
    captures: list[CaptureRequest] = []


@dataclass
class Requests:
    generation: list[GenerationRequest] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    captures: list[CaptureRequest] = field(default_factory=list)

    def copy(self) -> Requests:
        return Requests(list(self.generation), list(self.sources), list(self.captures))

    def command_keys(self) -> set[str | None]:
        return {request.command_key for kind in vars(self).values() for request in kind}

    def add_capture(self, request: CaptureRequest) -> None:
        known = {capture.name: capture for capture in self.captures}
        # A second dump into one store may widen what it is for, and never narrows that.
        widths = ["own", "given", "all"]
        scope = max(request.traces, known.get(request.name, request).traces, key=widths.index)
        known = {name: own for name, own in known.items() if not own.is_another_lens_for(request)}
        self.captures = list((known | {request.name: request.model_copy(update={"traces": scope})}).values())


def read_requests(run: Path) -> tuple[Requests, bool]:
    """The requests in force, and whether any change has the present format. Of two that clash, the first stands."""
    requests, is_upgraded = Requests(), False
    for path in listed(run, CHANGE_FILES):
        with decoding(path, DELETE_IT):
            change = _Change.model_validate_json(path.read_bytes())
        is_upgraded |= change.format == FORMAT
        requests.generation = [] if change.replaces else requests.generation
        for request in change.draws:
            if not request.is_among(requests.generation) and not request.clash(requests.generation):
                requests.generation.append(request)
        sources = [*([] if change.replaces_sources else requests.sources), *change.sources]
        requests.sources = list({source.origin: source for source in sources}.values())
        requests.captures = [] if change.replaces_captures else requests.captures
        for capture in change.captures:
            requests.add_capture(capture)
    return requests, is_upgraded


def write_change(run: Path, before: Requests, after: Requests, number: int | None = None) -> None:
    """Write the file that turns `before` into `after`. By default it is the last in order."""

    def difference(old: list[Any], new: list[Any]) -> tuple[bool, list[Any]]:
        return (False, new[len(old) :]) if new[: len(old)] == old else (True, new)

    change = _Change(format=FORMAT)
    change.replaces, change.draws = difference(before.generation, after.generation)
    change.replaces_sources, change.sources = difference(before.sources, after.sources)
    change.replaces_captures, change.captures = difference(before.captures, after.captures)
    if number is None:
        # Numbered, since the clocks of two machines may disagree on which change is the later.
        number = max((int(path.name.partition("-")[0]) for path in listed(run, CHANGE_FILES)), default=0) + 1
    write_text(run / "draws" / f"{number:06}-{unique_name()}.json", change.model_dump_json(exclude_none=True))
