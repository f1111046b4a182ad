"""The base of every engine that works on token ids, and so can follow the whole thinking protocol."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

from lotinterp.errors import InputError
from lotinterp.formats import Sampling
from lotinterp.generation.controls import Control
from lotinterp.generation.engine import Dialogue, EngineSpec, Needs, Request, Serve, Tick, Trace, advance
from lotinterp.generation.protocol import longest_sequence, think
from lotinterp.generation.spelling import Speller
from lotinterp.models.chat import Chat
from lotinterp.models.model import Model
from lotinterp.progress import note


class TokenEngine:
    """An engine that continues token ids. Subclass it, and define `complete` or, to batch requests, `open`.

    Attributes:
        model: The model's `name`, `tokenizer` and `config`, and `chat.end_ids`, the tokens that end a turn.
        settings: The settings of the `engine` section, such as `engine_options`.
    """

    # Whether it applies a request's `edited` span, and whether its weights are on another machine.
    can_edit = False
    is_remote = False

    def __init__(self, spec: EngineSpec) -> None:
        self.spec, self.settings, self.needs = spec, spec.settings, Needs()
        if not self.is_remote and (self.settings.base_url or self.settings.server != "auto"):
            raise InputError("base_url and server are settings of the openai engine. Add --engine openai.")
        self.model = Model(spec.model, spec.load, spec.tokenizer, spec.record.revisions)
        self.name = self.model.name
        self._has_named_format = False

    def complete(self, request: Request, sampling: dict[str, Any]) -> list[int]:
        """The ids that continue `request.ids`, up to and with an end token or the text `request.stop`.

        There are at most `request.max_tokens`, and `request.seed` fixes them.
        """
        raise NotImplementedError(f"{type(self).__name__} must define complete(self, request, sampling).")

    def open(self) -> AbstractContextManager[Serve]:
        if self.needs.masks:
            raise InputError(f"The engine {self.settings.engine} cannot apply script masks.")
        return nullcontext(self._serve_in_turn)

    def _serve_in_turn(self, dialogues: Iterable[Dialogue], tick: Tick) -> Iterator[Trace]:
        for dialogue in dialogues:
            outcome: Request | Trace = next(dialogue)
            while isinstance(outcome, Request):
                tick(len(ids := list(self.complete(outcome, asdict(outcome.sampling)))))
                outcome = advance(dialogue, ids)
            yield outcome

    def own_identity(self) -> dict[str, Any]:
        """What decides the traces besides the model, as a quantisation does."""
        return {"engine_options": self.settings.engine_options} if self.settings.engine_options else {}

    @cached_property
    def identity(self) -> dict[str, Any]:
        model = self.model
        markers = {key: value for key, value in asdict(model.format).items() if key not in ("sampling", "clue")}
        if model.format_choice.is_plain_sibling:
            # Its free traces differ from those drawn in its family's format, whose markers are the same.
            markers["only_after_a_prefix"] = True
        shared = {"model_identity": model.identity, "dtype": model.settings.dtype, "thinking_format": markers}
        return shared | self.own_identity()

    def sampling(self, given: dict[str, Any]) -> dict[str, Any]:
        return asdict(replace(self.model.format.sampling, **given))

    def _chat(self, control: Control) -> Chat:
        # Markers would be an insertion for a model that has none of its own.
        free = not (control.prefix or control.answer_prefix)
        return self.model.plain_chat if free and not self.model.format_is_known else self.model.chat

    def check(self, jobs: Iterable[tuple[str, Control]]) -> None:
        for prompt, control in jobs:
            longest = max(self.needs.context_length, longest_sequence(self._chat(control), prompt, control))
            self.needs = replace(self.needs, context_length=longest, masks=self.needs.masks or bool(control.scripts))
            if control.intervention and control.intervention not in self.needs.interventions:
                self.needs = replace(self.needs, interventions=(*self.needs.interventions, control.intervention))

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.model.chat)

    def dialogue(self, prompt: str, control: Control, seed: int, sampling: dict[str, Any]) -> Dialogue:
        if not self._has_named_format:
            note(self.model.describe_format())
            self._has_named_format = True
        trace = yield from think(self._chat(control), prompt, control, seed, Sampling(**sampling))
        return trace | (self._speller.counts(prompt, control.scripts) if control.scripts else {})
