"""Batched generation on transformers, without padding.

The sequences of a cohort have the same length in its cache, and each takes one token a step: the next one that
it was given (the rest of a longer prompt, the closing marker, the answer prefix), or else a sampled one. So no
mask or position can be wrong in any architecture, and the cache carries from thinking to answer.

Where the model is plain attention, several cohorts share each pass, and new ones fill the room that others leave.
"""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from inspect import signature
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lotinterp.errors import InputError
from lotinterp.generation.cache import cache_capacity, new_cache
from lotinterp.generation.engine import Dialogue, Request, Tick, Trace, advance
from lotinterp.generation.failures import OutOfMemory, failed
from lotinterp.generation.sequences import Chooser, Running
from lotinterp.interventions.edits import EditedSpan
from lotinterp.interventions.hooks import Editor
from lotinterp.models.attention import Causal, is_plain, own_attention
from lotinterp.models.devices import free_memory, inference
from lotinterp.models.model import Model

_BATCH_SIZE, _PREFILL_TOKENS, _MOST_COHORTS = 256, 16384, 8
# Enough sequences wait that cohorts of like length can be chosen among them.
_WAITING_BATCHES = 32
# A cohort is sized as if each sequence grew by this much. If they outgrow memory, some wait for another.
_EXPECTED_GROWTH = 512
_FEWEST_PREFILL_TOKENS, _FEWEST_SAVED_TOKENS = 64, 64

_Prompt = tuple[tuple[int, ...], EditedSpan | None]


@dataclass
class _Cohort:
    # None for a row of the cache whose sequence has left.
    rows: list[Running | None]
    length: int
    cache: Any
    logits: Tensor

    @property
    def tokens(self) -> int:
        return len(self.rows) * self.length


def _joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def _attend(cohorts: list[_Cohort], layer: int, causal: Causal, *projections: Tensor) -> Tensor:
    parts = (states.split_with_sizes([len(cohort.rows) for cohort in cohorts]) for states in projections)
    return _joined(
        [causal(q, *cohort.cache.update(k, v, layer)) for cohort, q, k, v in zip(cohorts, *parts, strict=True)]
    )


def _shared_start(prompts: list[_Prompt]) -> int:
    """How many unedited tokens all the prompts begin with, such as a system prompt. 0 if too few to pay for a pass."""
    ids = np.array([tokens for tokens, _ in prompts])
    agree = (ids == ids[0]).all(axis=0)
    # Each prompt needs the logits of its own last token.
    agree[-1] = False
    shared = min([int(agree.argmin()), *(edited.start for _, edited in prompts if edited)])
    return shared if shared * (len(prompts) - 1) >= _FEWEST_SAVED_TOKENS else 0


class BatchScheduler:
    def __init__(self, model: Model, batch_size: int | None) -> None:
        self._decoder, self._batch_size = model.decoder, batch_size or _BATCH_SIZE
        self._vocabulary_size = len(model.chat.vocabulary)
        self._chooser, self._editor = Chooser(model.chat, model.name), Editor(self._decoder)
        self._capacity, self._prefill_tokens = cache_capacity(self._decoder), _PREFILL_TOKENS
        self._has_spare_memory = True
        # The name depends on the version of transformers.
        renamed = "cache" in signature(self._decoder.module.forward).parameters
        self._cache_argument = "cache" if renamed else "past_key_values"

    @cached_property
    def _is_plain(self) -> bool:
        return is_plain(self._decoder)

    @property
    def _most_cohorts(self) -> int:
        return _MOST_COHORTS if self._is_plain else 1

    def serve(self, dialogues: Iterable[Dialogue], tick: Tick) -> Iterator[Trace]:
        arriving, waiting, cohorts = iter(dialogues), list[Running](), list[_Cohort]()
        most_waiting = _WAITING_BATCHES * self._batch_size
        # A finished trace can bring new dialogues.
        while (waiting := [*waiting, *map(Running, islice(arriving, max(0, most_waiting - len(waiting))))]) or cohorts:
            entering: list[Running] = []
            with suppress(torch.OutOfMemoryError):
                while entering := waiting[: self._room(waiting, cohorts)]:
                    cohorts.append(self._prefill(entering))
                    del waiting[: len(entering)]
                yield from self._choose(cohorts, waiting, tick)
                self._shrink(cohorts, waiting)
                for cohort in cohorts if self._has_spare_memory else ():
                    self._feed_given(cohort)
                if cohorts:
                    self._step(cohorts)
                continue
            yield from self._recover(entering, cohorts, waiting)

    def _recover(self, entering: list[Running], cohorts: list[_Cohort], waiting: list[Running]) -> Iterator[Trace]:
        """After running out of memory, the sequences wait with their tokens, and half as much is taken on."""
        live = [*entering, *(sequence for cohort in cohorts for sequence in cohort.rows if sequence)]
        is_alone = len(live) == 1 and all(len(cohort.rows) == 1 for cohort in cohorts)
        waiting[:] = dict.fromkeys([*live, *waiting])
        cohorts.clear()
        free_memory()
        had_spare_memory, self._has_spare_memory = self._has_spare_memory, False
        if not is_alone or (had_spare_memory and not entering):
            planned = sum(len(own.tokens) + min(own.request.max_tokens, _EXPECTED_GROWTH) for own in live)
            self._capacity = min(self._capacity, planned) // 2
        elif entering and self._prefill_tokens > _FEWEST_PREFILL_TOKENS:
            self._prefill_tokens = min(self._prefill_tokens, len(live[0].tokens)) // 2
        else:
            self._prefill_tokens, sequence = _PREFILL_TOKENS, waiting.pop(0)
            cause = f"{self._decoder.name} ran out of memory with this trace alone, at {len(sequence.tokens):,} tokens."
            yield failed(sequence.dialogue, OutOfMemory(cause))

    def _room(self, waiting: list[Running], cohorts: list[_Cohort]) -> int:
        """How many of the waiting sequences, which this sorts, make a new cohort now."""
        rows = sum(len(cohort.rows) for cohort in cohorts)
        # A cohort costs a prefill, and its own call of attention at every step, so it should not be a tiny one.
        fewest = min(len(waiting), max(1, rows // 4))
        if not waiting or self._batch_size - rows < fewest or (cohorts and len(cohorts) >= self._most_cohorts):
            return 0
        growth = min(waiting[0].request.max_tokens, _EXPECTED_GROWTH)
        spare = self._capacity - sum(cohort.tokens for cohort in cohorts) - rows * growth
        if cohorts and spare < fewest * (len(waiting[0].tokens) + growth):
            return 0
        # Equal prompts end up side by side, and are run once.
        waiting.sort(key=lambda sequence: (len(sequence.tokens), sequence.tokens))
        shortest = len(waiting[0].tokens)
        most = max(1, min(self._batch_size - rows, spare // (shortest + growth)))
        # The rest of a longer prompt goes in a token a step, so it must be short beside the generation.
        is_last = len(cohorts) + 1 >= self._most_cohorts
        slack = max(64, growth // 2) if is_last else max(3, growth // 8)
        return sum(len(sequence.tokens) <= shortest + slack for sequence in waiting[:most])

    def _prefill(self, batch: list[Running]) -> _Cohort:
        length, cache = len(batch[0].tokens), new_cache(self._decoder)
        prompts: dict[_Prompt, int] = {}
        keys = [(tuple(sequence.tokens[:length]), sequence.request.edited) for sequence in batch]
        owners = torch.tensor([prompts.setdefault(key, len(prompts)) for key in keys])
        step = max(1, self._prefill_tokens // len(prompts))
        shared = min(_shared_start(list(prompts)), self._prefill_tokens) if self._is_plain else 0
        with inference(self._decoder.module):
            if shared:
                self._forward([batch[0].tokens[:shared]], cache)
                cache.reorder_cache(torch.zeros(len(prompts), dtype=torch.long))
            for start in range(shared, length, step):
                with self._editor.editing([edited for _, edited in prompts], start):
                    logits = self._forward([list(prompt[start : start + step]) for prompt, _ in prompts], cache)
            cache.reorder_cache(owners)
            return _Cohort(list(batch), length, cache, logits[owners.to(logits.device)])

    def _forward(self, ids: list[list[int]] | Tensor, cache: Any, **inputs: Any) -> Tensor:
        inputs |= {"input_ids": torch.as_tensor(ids, device=self._decoder.device), self._cache_argument: cache}
        output = self._decoder.module(**inputs, use_cache=cache is not None, logits_to_keep=1)
        if output.get(self._cache_argument) is not cache:
            raise InputError(f"{self._decoder.name} does not use transformers' cache, so it cannot generate here.")
        # A head can have more rows than the tokenizer has tokens.
        return output.logits[:, -1, : self._vocabulary_size]

    def _feed_given(self, cohort: _Cohort) -> None:
        """Where every row has several given tokens ahead, as after a budget, all but the last go in one pass."""
        live, start = [sequence for sequence in cohort.rows if sequence], cohort.length
        end = min(min(len(sequence.tokens) for sequence in live) - 1, start + self._prefill_tokens // len(cohort.rows))
        if end - start < 2 or any(sequence.request.watch and sequence.request.watch.wants(start) for sequence in live):
            return
        ids = [sequence.tokens[start:end] if sequence else [0] * (end - start) for sequence in cohort.rows]
        spans = [sequence.request.edited if sequence else None for sequence in cohort.rows]
        with inference(self._decoder.module), self._editor.editing(spans, start):
            self._forward(ids, cohort.cache)
        cohort.length = end

    def _step(self, cohorts: list[_Cohort]) -> None:
        """Feed every row its next token."""
        places = [(sequence, cohort.length) for cohort in cohorts for sequence in cohort.rows]
        ids = [[sequence.tokens[position] if sequence else 0] for sequence, position in places]
        spans = [
            replace(span, start=span.start - position, end=span.end - position)
            if s and (span := s.request.edited)
            else None
            for s, position in places
        ]
        watched = [
            (row, watch, ids[row][0])
            for row, (sequence, position) in enumerate(places)
            if sequence and (watch := sequence.request.watch) and watch.wants(position)
        ]
        reading = watched[0][1].accumulator.reading(watched) if watched else nullcontext()
        with inference(self._decoder.module), self._editor.editing(spans, 0), reading:
            if self._is_plain:
                positions = torch.tensor([[position] for _, position in places], device=self._decoder.device)
                with own_attention(self._decoder.config, partial(_attend, cohorts)):
                    logits = self._forward(ids, None, position_ids=positions)
            else:
                logits = self._forward(ids, cohorts[0].cache)
        for cohort, own in zip(cohorts, logits.split([len(cohort.rows) for cohort in cohorts]), strict=True):
            cohort.logits = own
            cohort.length += 1

    def _choose(self, cohorts: list[_Cohort], waiting: list[Running], tick: Tick) -> Iterator[Trace]:
        """Extend the sequences that have no given token left. One that cannot go on here is put among the waiting."""
        places = [(cohort, row, sequence) for cohort in cohorts for row, sequence in enumerate(cohort.rows)]
        due = {n: (cohort, row, s) for n, (cohort, row, s) in enumerate(places) if s and len(s.tokens) == cohort.length}
        if not due:
            return
        logits = _joined([cohort.logits for cohort in cohorts])
        self._chooser.extend({n: sequence for n, (_, _, sequence) in due.items()}, logits)
        tick(len(due))
        for cohort, row, sequence in due.values():
            if not self._chooser.is_met(sequence):
                continue
            length = cohort.length
            cached = sequence.tokens[:length]
            outcome = advance(sequence.dialogue, sequence.written)
            if not isinstance(outcome, Request):
                cohort.rows[row] = None
                yield outcome
                continue
            # The start of a closing marker was edited while it could still have been thinking.
            earlier = sequence.request.edited
            overshot = earlier and outcome.edited and outcome.edited.end < min(length, earlier.end)
            sequence.begin(outcome)
            if len(outcome.ids) <= length or outcome.ids[:length] != cached or overshot:
                cohort.rows[row] = None
                waiting.append(sequence)

    @torch.inference_mode()
    def _shrink(self, cohorts: list[_Cohort], waiting: list[Running]) -> None:
        """Drop empty rows once there are enough to pay for copying a cache, and the newest that do not fit."""
        excess = sum(cohort.tokens for cohort in cohorts) - self._capacity
        for cohort in reversed(cohorts):
            live = {row: sequence for row, sequence in enumerate(cohort.rows) if sequence}
            keep = list(live)
            if excess > 0:
                # A quarter of the memory is freed at once, so that this is not needed again at the next step.
                fitting = (cohort.tokens - excess - self._capacity // 4) // cohort.length
                keep = keep[: max(int(cohort is cohorts[0]), fitting)]
                waiting += list(live.values())[len(keep) :]
                excess -= (len(cohort.rows) - len(keep)) * cohort.length
            elif 8 * len(keep) > 7 * len(cohort.rows):
                continue
            if 0 < len(keep) < len(cohort.rows):
                cohort.cache.reorder_cache(torch.tensor(keep))
            cohort.rows = [live[row] for row in keep]
        cohorts[:] = [cohort for cohort in cohorts if cohort.rows]
