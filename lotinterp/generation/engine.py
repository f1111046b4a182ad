"""What an engine is, and the requests that the thinking protocol sends to one."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

from lotinterp.errors import InputError
from lotinterp.formats import Sampling
from lotinterp.generation.controls import Control
from lotinterp.interventions.edits import EditedSpan, Intervention
from lotinterp.models.model import Model
from lotinterp.run.folder import without_none
from lotinterp.run.record import Record
from lotinterp.scripts.mask import MaskSpec
from lotinterp.settings import EngineSettings, LoadSettings


@dataclass(frozen=True)
class Request:
    """Continue `ids` until an end token, the text `stop`, or `max_tokens`, whichever is first."""

    ids: list[int]
    max_tokens: int
    seed: int
    stop: str = ""
    mask: MaskSpec | None = None
    edited: EditedSpan | None = None
    # An engine that sees the model's states may show them to this.
    watch: Watch | None = None
    # The tokens after a loop will be dropped, so an engine saves time by stopping there.
    stops_loops: bool = False
    sampling: Sampling = field(default_factory=Sampling)


class Watch(Protocol):
    # Its `reading(entries)` is a context around a pass. An entry is a row, its watch, and the token that it is fed.
    accumulator: Any

    def wants(self, position: int) -> bool: ...


@dataclass(frozen=True)
class Needs:
    """What the requests to come will ask of an engine."""

    context_length: int = 0
    masks: bool = False
    interventions: tuple[Intervention, ...] = ()

    def check_context(self, available: int, whose: str) -> None:
        if available < self.context_length:
            raise InputError(
                f"{whose} is {available:,} tokens, and the longest prompt with both budgets takes "
                f"{self.context_length:,}. Raise it, or lower max_thinking_tokens or max_answer_tokens."
            )


Trace = dict[str, Any]
# One trace in the making. It yields requests, and is sent the new ids of each, with whatever ended them.
Dialogue = Generator[Request, list[int], Trace]
# Told how many more tokens have been written.
Tick = Callable[[int], None]
# Serves dialogues, and yields each one's trace as soon as it is finished.
Serve = Callable[[Iterable[Any], Tick], Iterator[Trace]]


@dataclass(frozen=True)
class EngineSpec:
    """All that an engine is created from."""

    # A name, a folder or a loaded model.
    model: Any
    load: LoadSettings
    settings: EngineSettings
    # The run's record, which holds the hub commits that it has fixed, and receives this model's.
    record: Record = field(default_factory=Record)
    tokenizer: Any = None
    default_url: str | None = None

    @property
    def keeps_format_2_identity(self) -> bool:
        """Whether a run of format 2 used these very settings, so that the ids of its traces must stay as they were."""
        own = {"base_url": self.settings.base_url or "", "options": without_none(self.settings.engine_options)}
        return own in (self.record.format_2_engines or [])


class Engine(Protocol):
    """A model together with what runs it."""

    name: str
    settings: EngineSettings
    # Whether the weights that generate are on another machine.
    is_remote: bool

    @property
    def model(self) -> Model | None:
        """The weights and tokenizer, where they are known."""

    @property
    def identity(self) -> dict[str, Any]:
        """All of the model and the engine that decides the traces. It is hashed into their ids."""

    def sampling(self, given: dict[str, Any]) -> dict[str, Any]:
        """The sampling in force, given what the user set."""

    def check(self, jobs: Iterable[tuple[str, Control]]) -> None:
        """Refuse prompts and controls that cannot be served. All are checked before `open`."""

    def dialogue(
        self, prompt: str, control: Control, seed: int, sampling: dict[str, Any]
    ) -> Generator[Any, Any, Trace]:
        """One trace in the making: it yields requests, is sent their replies, and returns the trace."""

    def open(self) -> AbstractContextManager[Serve]:
        """Start the engine, for as long as the context lasts."""


def advance(dialogue: Dialogue, new_ids: list[int]) -> Request | Trace:
    try:
        return dialogue.send(new_ids)
    except StopIteration as finished:
        return finished.value
