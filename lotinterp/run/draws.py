"""Which traces a run asks for. Each change is a file of its own, so that commands at once lose none of each other's."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel
from pydantic_core import to_jsonable_python

from lotinterp import languages
from lotinterp.damage import DELETE_IT, decoding
from lotinterp.files import unique_name, write_text
from lotinterp.hashing import digest

# A thinking language, a question's key, and a sample number.
Slot = tuple[str, str, int]


class Draw(BaseModel):
    """The traces that one command asked of one model under one condition."""

    model: str
    condition: str
    # The resolved settings that all its languages share.
    settings: Annotated[dict[str, Any], AfterValidator(to_jsonable_python)]
    # For each language, a hash of everything that decides its traces. Free thinking is the language "".
    recipes: dict[str, str]
    # A hash of each question's id and prompt.
    questions: list[str]
    # For each language, the usable traces that each of those questions needs.
    wanted: dict[str, list[int]]
    samples: int
    # Above `samples` where an unusable trace is made up for by another.
    most_samples: int
    # The languages that have a set of their own, and whether all together make a mixed one.
    single: list[str]
    mixed: bool

    @property
    def key(self) -> str:
        return digest(self.model_dump())

    def group(self, label: str, question: str) -> str:
        """What the ids of the samples of one prompt in one language begin with."""
        return f"{self.recipes[label]}-{question}"

    def slot_id(self, label: str, question: str, sample: int) -> str:
        return f"{self.group(label, question)}-{sample}"

    def missing(self, usable_by_slot: Mapping[str, bool]) -> list[Slot]:
        """What to draw next. Samples are taken in order, so an interruption changes nothing."""
        slots = []
        for place, question in enumerate(self.questions):
            for label, counts in self.wanted.items():
                wanted = counts[place]
                for sample in range(wanted * self.most_samples // self.samples):
                    known = usable_by_slot.get(self.slot_id(label, question, sample))
                    if known is None:
                        slots.append((label, question, sample))
                    wanted -= known is not False
                    if not wanted:
                        break
        return slots

    def clash(self, earlier: Iterable["Draw"]) -> str | None:
        """Under one model and condition, a run holds one experiment. How an earlier draw differs, if one does."""
        for other in earlier:
            if (other.model, other.condition) != (self.model, self.condition):
                continue
            for name in other.settings | self.settings:
                before, now = other.settings.get(name), self.settings.get(name)
                if before != now:
                    return f"{name} = {before!r}, not {now!r}"
            recipes = {languages.spelling(label): recipe for label, recipe in other.recipes.items()}
            for label, recipe in self.recipes.items():
                if recipes.get(languages.spelling(label), recipe) != recipe:
                    return f"another prefix, system prompt or instruction for {label or 'free thinking'}"
        return None


class _Change(BaseModel):
    # A study states all that it wants, and so takes the place of what came before.
    replaces: bool
    draws: list[Draw]


def _changes(run: Path) -> list[Path]:
    return sorted((run / "draws").glob("[0-9]*-*.json"))


def read_draws(run: Path) -> list[Draw]:
    """The draws in force. Of two that clash, which commands at once can ask for, the first stands."""
    draws: list[Draw] = []
    for path in _changes(run):
        with decoding(path, DELETE_IT):
            change = _Change.model_validate_json(path.read_bytes())
        if change.replaces:
            draws = []
        for draw in change.draws:
            if draw not in draws and not draw.clash(draws):
                draws.append(draw)
    return draws


def write_draws(run: Path, draws: Sequence[Draw], *, replaces: bool) -> None:
    # Numbered, since the clocks of two machines may disagree on which change is the later.
    number = max((int(path.name.partition("-")[0]) for path in _changes(run)), default=0) + 1
    change = _Change(replaces=replaces, draws=list(draws))
    write_text(run / "draws" / f"{number:06}-{unique_name()}.json", change.model_dump_json())
