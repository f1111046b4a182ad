"""Reducing the thinking's states while they are generated, which spares a second pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappush, heappushpop

import numpy as np
import torch
from torch import Tensor

from lotinterp.capture.lens_arrays import TraceReading
from lotinterp.capture.positions import lots, most_kept
from lotinterp.capture.writing import Capture
from lotinterp.models.decoder import Decoder, hooked
from lotinterp.models.devices import inference


@dataclass(eq=False)
class RunningMean:
    """The sum of one trace's states so far. It wants each position from `start` to `end` once, in order."""

    accumulator: Accumulator
    start: int
    end: int
    # The sum of all the ids so far, with the prompt's.
    id_total: int
    tokens: list[int] = field(default_factory=list)
    # (layer, hidden)
    total: Tensor | None = None
    # The lens's sample so far, as a heap of the negated lot, the offset and the states.
    sample: list[tuple[int, int, Tensor]] = field(default_factory=list)
    # For each token outside the sample that the lens has read, its top script at each layer.
    scripts: list[Tensor] = field(default_factory=list)

    def wants(self, position: int) -> bool:
        return position == self.start + len(self.tokens) < self.end


Entries = Sequence[tuple[int, RunningMean, int]]


class Accumulator:
    def __init__(self, decoder: Callable[[], Decoder], capture: Callable[[], Capture]) -> None:
        """Both are made on first use, since only the transformers engine has states to show."""
        self._decoder, self._capture = decoder, capture

    @cached_property
    def capture(self) -> Capture:
        return self._capture()

    @contextmanager
    def reading(self, entries: Entries) -> Iterator[None]:
        """Watch a pass of one token a row. Each entry is a row, its running mean, and the token that it is fed."""
        decoder, capture = self._decoder(), self.capture
        rows = torch.tensor([row for row, _, _ in entries], device=decoder.device)
        sites = dict.fromkeys([capture.settings.site, *["block"] * capture.settings.lens])
        seen: dict[str, list[Tensor]] = {site: [] for site in sites}

        def keep(site: str) -> Callable[[Tensor], None]:
            return lambda states: seen[site].append(states.flatten(0, -2).to(rows.device).index_select(0, rows))

        with hooked([(decoder.site(site, layer), keep(site)) for site in sites for layer in capture.layers]):
            yield
        states = {site: torch.stack(layers, dim=1) for site, layers in seen.items()}
        totals = states[capture.settings.site].float()
        for _, mean, _ in entries:
            mean.total = torch.zeros_like(totals[0]) if mean.total is None else mean.total
        if capture.lens:
            self._sample(entries, states["block"])
        # One launch for all the rows.
        torch._foreach_add_([mean.total for _, mean, _ in entries if mean.total is not None], totals.unbind())
        for _, mean, token in entries:
            mean.tokens.append(token)
            mean.id_total += token

    def _sample(self, entries: Entries, states: Tensor) -> None:
        """Keep the states with the lowest lots. The exact lens reads a state's script when it is not kept."""
        means, lens, settings = [mean for _, mean, _ in entries], self.capture.lens, self.capture.settings
        totals = [mean.id_total + token for _, mean, token in entries]
        keys = [-lot for lot in lots(totals, [mean.start + len(mean.tokens) for mean in means]).tolist()]
        is_full = [len(mean.sample) == most_kept(settings) for mean in means]
        enters = [not full or key > mean.sample[0][0] for mean, key, full in zip(means, keys, is_full, strict=True)]
        # Before anything changes, so that running out of memory here leaves each trace whole.
        if lens and not settings.lens_positions and (rows := np.flatnonzero(is_full).tolist()):
            leaving = torch.stack([means[n].sample[0][2].to(states.device) if enters[n] else states[n] for n in rows])
            scripts = lens.lens.top_scripts(leaving.flatten(0, 1)).to("cpu", torch.int16).view(len(rows), -1)
            for row, own in zip(rows, scripts, strict=True):
                means[row].scripts.append(own)
        for row in np.flatnonzero(enters).tolist():
            item = keys[row], len(means[row].tokens), states[row].to("cpu", copy=True)
            (heappushpop if is_full[row] else heappush)(means[row].sample, item)

    def read_lens(self, means: Sequence[RunningMean]) -> list[TraceReading]:
        if (lens := self.capture.lens) is None:
            return []
        samples = [sorted(mean.sample, key=lambda item: item[1]) for mean in means]
        offsets = [np.array([offset for _, offset, _ in sample]) for sample in samples]
        depth = len(self.capture.layers)
        scripts = [np.array([own.numpy() for own in mean.scripts], np.int64).reshape(-1, depth) for mean in means]
        with inference(self._decoder().module):
            return lens.read_states(offsets, torch.stack([own for sample in samples for *_, own in sample]), scripts)
