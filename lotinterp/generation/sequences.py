"""The sequences of the transformers engine, and the choice of their next tokens."""

import random
from array import array
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lotinterp.errors import InputError
from lotinterp.formats import Sampling
from lotinterp.generation.engine import Dialogue, Request
from lotinterp.generation.masking import DeviceMask
from lotinterp.generation.sampler import sample
from lotinterp.loops import LoopDetector
from lotinterp.models.chat import Chat
from lotinterp.scripts.mask import MaskSpec


class Running:
    """A dialogue and its current request. `tokens` are those given and those written so far."""

    def __init__(self, dialogue: Dialogue) -> None:
        self.dialogue = dialogue
        self.begin(next(dialogue))

    def begin(self, request: Request) -> None:
        self.request = request
        self.tokens, self.written, self.loops = list(request.ids), list[int](), LoopDetector()
        # The different tokens that it has written, as a set and as an array.
        self._seen, self.seen = set[int](), array("q")
        self._random = random.Random(request.seed)
        self.key = self._random.getrandbits(63)

    def append(self, token: int) -> None:
        self.tokens.append(token)
        self.written.append(token)
        self.key = self._random.getrandbits(63)
        if token not in self._seen:
            self._seen.add(token)
            self.seen.append(token)


class Chooser:
    def __init__(self, chat: Chat, name: str) -> None:
        self._chat, self._name = chat, name
        self._masks: dict[MaskSpec, DeviceMask] = {}

    @torch.inference_mode()
    def extend(self, sequences: Mapping[int, Running], logits: Tensor) -> None:
        """Add a token to each sequence, by its row of `logits`, which may be changed."""
        groups: dict[Sampling, list[int]] = {}
        for row, sequence in sequences.items():
            groups.setdefault(sequence.request.sampling, []).append(row)
        tokens: dict[int, int] = {}
        for sampling, rows in groups.items():
            own = logits if len(rows) == len(logits) else logits[rows]
            tokens.update(zip(rows, self._draw([sequences[row] for row in rows], own, sampling), strict=True))
        # Only now, so that running out of memory leaves every sequence as it was.
        for row, token in tokens.items():
            sequences[row].append(token)

    def _draw(self, sequences: Sequence[Running], logits: Tensor, sampling: Sampling) -> list[int]:
        if not logits.amax(-1).isfinite().all():
            raise InputError(f"{self._name} gave logits that are not finite. Use bfloat16 or float32.")
        self._constrain(logits, sequences, sampling)
        keys = torch.tensor([sequence.key for sequence in sequences], device=logits.device)
        return sample(logits, keys, sampling).tolist()

    def _constrain(self, logits: Tensor, sequences: Sequence[Running], sampling: Sampling) -> None:
        def on_device(values: list[Any]) -> Tensor:
            return torch.tensor(values, device=logits.device)

        if sampling.presence_penalty:
            rows = np.repeat(np.arange(len(sequences)), [len(sequence.seen) for sequence in sequences])
            seen = torch.from_numpy(np.stack([rows, np.concatenate([sequence.seen for sequence in sequences])]))
            logits[tuple(seen.to(logits.device))] -= sampling.presence_penalty
        for spec in {sequence.request.mask for sequence in sequences}:
            if spec is None:
                continue
            if spec not in self._masks:
                self._masks[spec] = DeviceMask(self._chat.vocabulary, spec, logits.shape[1], logits.device)
            mask = self._masks[spec]
            mask.apply(
                logits,
                on_device([(s.tokens[:1] * mask.window + s.tokens[-mask.window :])[-mask.window :] for s in sequences]),
                on_device([s.request.max_tokens - len(s.written) for s in sequences]),
                on_device([s.request.mask == spec for s in sequences]),
            )

    def is_met(self, sequence: Running) -> bool:
        if len(sequence.written) >= sequence.request.max_tokens or sequence.tokens[-1] in self._chat.end_ids:
            return True
        if sequence.request.stops_loops and sequence.loops.find(sequence.written):
            return True
        stop = sequence.request.stop.encode()
        return bool(stop) and stop in self._chat.vocabulary.join(sequence.written[-len(stop) :])
