"""The exact lens, in tiles, so that tokens x vocabulary is never held."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lotinterp.models.cpu import int8_screen
from lotinterp.models.decoder import Unembedding

# States by head rows. On a CPU a tile of logits stays in the cache; on a GPU it fills the device.
_CPU_TILE, _GPU_TILE = (1024, 1024), (4096, 16384)
# A script with fewer rows shares a tile with the other small ones.
_OWN_TILE_ROWS = 256
_SHORT_LIST_ROWS = 2048
_SEVERAL = -1
_ROW_STEP = 16
# Preparing the screen costs about as much as scoring this many states, so a smaller job goes without it.
_SCREEN_FROM_STATES = 1000


@dataclass(frozen=True)
class _Tile:
    rows: Tensor
    weight: Tensor
    bias: Tensor | None
    # The script of all its rows, or _SEVERAL.
    script: int

    @cached_property
    def _norms(self) -> Tensor:
        return self.weight.float().norm(dim=1).clamp(min=1e-12)

    def logits(self, states: Tensor, norm_adjusted: bool = False) -> Tensor:
        """In float32. Rounded to 16 bits the top logits often tie, and the order of the tiles would pick the script."""
        if states.is_cuda and states.dtype != torch.float32:
            logits = torch.mm(states, self.weight.T, out_dtype=torch.float32)
        else:
            logits = torch.nn.functional.linear(states.float(), self.weight.float())
        logits = logits if self.bias is None else logits.add_(self.bias)
        return logits / self._norms if norm_adjusted else logits

    def best(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """For each state, the highest logit here and any row of that logit's script."""
        if self.script != _SEVERAL:
            # amax is several times faster than finding the maximum's place.
            return self.logits(states).amax(-1), self.rows[:1]
        values, places = self.logits(states).max(-1)
        return values, self.rows[places]


class ScriptLens:
    def __init__(self, unembedding: Unembedding, row_scripts: NDArray[np.int64], expected_states: int = 0) -> None:
        self._unembedding, weight = unembedding, unembedding.weight
        self._states_per_tile, rows_per_tile = _CPU_TILE if weight.is_cpu else _GPU_TILE
        self._row_scripts = torch.as_tensor(row_scripts, device=weight.device)
        is_large = expected_states >= _SCREEN_FROM_STATES
        self._screened = is_large and unembedding.bias is None and int8_screen.is_supported(weight)
        self._screen: int8_screen.Screen | None = None
        groups = np.where(np.bincount(row_scripts)[row_scripts] >= _OWN_TILE_ROWS, row_scripts, _SEVERAL)
        # A tile is rounded in one step size, which suits its rows best when they are of like size.
        order = int8_screen.by_size(weight) if self._screened else np.arange(len(groups))
        self._tiles = [
            self._tile(rows, int(group))
            for group in np.unique(groups)
            for rows in torch.as_tensor(order[groups[order] == group], device=weight.device).split(rows_per_tile)
        ]
        self._tile_scripts = torch.tensor([tile.script for tile in self._tiles])
        self._main_script = int(np.bincount(row_scripts).argmax())
        self._main_rows = (self._row_scripts == self._main_script).nonzero()[:, 0]
        # How often each row has been a top token. Before any has, a low id stands for a frequent token.
        self._wins = torch.linspace(0.5, 0, len(weight), device=weight.device)

    def _tile(self, rows: Tensor, script: int) -> _Tile:
        weight, bias, rows = self._unembedding.weight, self._unembedding.bias, _rounded_up(rows)
        return _Tile(rows, weight.index_select(0, rows), None if bias is None else bias[rows], script)

    def top_scripts(self, states: Tensor) -> Tensor:
        """(token, hidden) -> (token,): the script of each top token, or -1 where the logits are not finite."""
        normalised = self._unembedding.normalise(states)
        find = self._screened_scripts if self._screened and normalised.isfinite().all() else self._listed_scripts
        return torch.cat([find(part) for part in normalised.split(4 * self._states_per_tile)])

    def top_tokens(self, states: Tensor, norm_adjusted: bool = False) -> Tensor:
        """Likewise the top token. Only the tiles that may hold it are searched for its place."""
        normalised = self._unembedding.normalise(states)
        is_screened = self._screened and not norm_adjusted and normalised.isfinite().all()
        if is_screened:
            low, high = self._bounds(normalised)
        else:
            low = high = torch.cat(
                [
                    torch.stack([tile.logits(part, norm_adjusted).amax(-1) for tile in self._tiles], dim=1)
                    for part in normalised.split(self._states_per_tile)
                ]
            )
        best = torch.full((len(states),), -torch.inf, device=normalised.device)
        winners = torch.full_like(best, -1, dtype=torch.int64)

        def search(candidates: Tensor) -> None:
            for number in candidates.any(0).nonzero()[:, 0].tolist():
                for rows in _in_few_shapes(candidates[:, number]).to(best.device).split(self._states_per_tile):
                    values, places = self._tiles[number].logits(normalised[rows], norm_adjusted).max(-1)
                    tokens = self._tiles[number].rows[places]
                    # A tie goes to the lower id, in whatever order the tiles are searched.
                    wins = (values > best[rows]) | ((values == best[rows]) & (tokens < winners[rows]))
                    winners[rows] = torch.where(wins, tokens, winners[rows])
                    best[rows] = torch.maximum(values, best[rows])

        leaders = low == low.amax(1, keepdim=True)
        search(leaders.cpu())
        if is_screened:
            # The leader's exact value rules out more tiles than its lower bound does.
            search((high >= best[:, None]) & ~leaders)
        self._wins.index_add_(0, winners.clamp(min=0), torch.ones_like(best))
        return torch.where(best.isfinite(), winners, -1)

    def _listed_scripts(self, states: Tensor) -> Tensor:
        """Where a frequent winner of the largest script beats all other scripts, the rest of its own need no score."""
        frequent = self._wins[self._main_rows].topk(min(_SHORT_LIST_ROWS, len(self._main_rows))).indices
        first = [self._tile(self._main_rows[frequent], self._main_script)]
        best, rows = self._scan(states, first + [tile for tile in self._tiles if tile.script != self._main_script])
        scripts = self._row_scripts[rows]
        rest = [tile for tile in self._tiles if tile.script == self._main_script]
        if rest and len(unsettled := _in_few_shapes(scripts != self._main_script)):
            values, _ = self._scan(states[unsettled], rest)
            scripts[unsettled] = torch.where(values > best[unsettled], self._main_script, scripts[unsettled])
            best[unsettled] = torch.maximum(values, best[unsettled])
        return torch.where(best.isfinite(), scripts, -1)

    def _scan(self, normalised: Tensor, tiles: list[_Tile]) -> tuple[Tensor, Tensor]:
        results = []
        for part in normalised.split(self._states_per_tile):
            best, winners = tiles[0].best(part)
            for tile in tiles[1:]:
                values, rows = tile.best(part)
                winners, best = torch.where(values > best, rows, winners), torch.maximum(values, best)
            results.append((best, winners.expand_as(best)))
        return torch.cat([best for best, _ in results]), torch.cat([winners for _, winners in results])

    def _bounds(self, states: Tensor) -> tuple[Tensor, Tensor]:
        self._screen = self._screen or int8_screen.Screen([tile.weight for tile in self._tiles], states)
        low, high = zip(*map(self._screen.bounds, states.split(self._states_per_tile)), strict=True)
        return torch.cat(low), torch.cat(high)

    def _screened_scripts(self, states: Tensor) -> Tensor:
        """Score exactly only the tiles whose bounds leave open that they hold a winner of another script."""
        low, high = self._bounds(states)
        scripts = self._tile_scripts.repeat(len(states), 1)
        for attempt in count():
            floor, leader = low.max(1, keepdim=True)
            winner = scripts.gather(1, leader)
            rivals = torch.where(scripts == _SEVERAL, high >= floor, (high > floor) & (scripts != winner))
            if not rivals.any():
                break
            if not attempt:
                # The leader's exact value raises the floor, which often settles the state.
                rivals = torch.zeros_like(rivals).scatter_(1, leader, rivals.any(1, keepdim=True))
            for number in rivals.any(0).nonzero()[:, 0].tolist():
                rows = _in_few_shapes(rivals[:, number])
                values, winners = self._tiles[number].best(states.index_select(0, rows))
                low[rows, number] = high[rows, number] = values
                scripts[rows, number] = self._row_scripts[winners]
        return winner[:, 0]


def _in_few_shapes(chosen: Tensor) -> Tensor:
    return _rounded_up(chosen.nonzero()[:, 0])


def _rounded_up(rows: Tensor) -> Tensor:
    """Repeat the last up to a round number. oneDNN compiles a kernel for each shape, and cuBLAS needs alignment."""
    return torch.cat([rows, rows[-1:].expand(-len(rows) % _ROW_STEP)])
