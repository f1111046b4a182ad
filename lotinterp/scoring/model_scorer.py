"""The base of the scorers that run a generated trace through its own model again, unedited."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lotinterp.capture.sequences import lay_out
from lotinterp.models.model import Model
from lotinterp.progress import progress_bar
from lotinterp.run.record import ScorerIdentity
from lotinterp.scoring.protocol import Scorer
from lotinterp.settings import CaptureSettings
from lotinterp.store.inputs import MODEL_INPUTS
from lotinterp.traces import POSITIONS

if TYPE_CHECKING:
    from torch import Tensor


class ModelScorer(Scorer):
    """A generated trace's id covers its model, so all the models of a run share one cache.

    The generate stage runs it, while the model is still loaded.
    """

    reads: tuple[str, ...] = ("trace_id", *MODEL_INPUTS)
    scope, stage = "generated", "generate"

    def __init__(self, model: Model) -> None:
        self._model = model

    def identify(self) -> ScorerIdentity:
        return ScorerIdentity(model="each trace's own model, unedited", folder=self.name)

    def wanted(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The traces that get a value."""
        return rows

    def value(self, trace: dict[Any, Any]) -> float:
        """For one trace, whose thinking is its `token_ids` from `span_start` up to `span_end`."""
        raise NotImplementedError

    def score(self, rows: pd.DataFrame, tick: Callable[[], None]) -> Iterator[pd.DataFrame]:
        # Traces that are text alone have no such columns, and the driver fills those with "".
        absent = [name for name in ("token_ids", *POSITIONS) if isinstance(rows[name].iloc[0], str)]
        laid_out, _ = lay_out(self.wanted(rows).drop(columns=absent), self._model.chat, CaptureSettings())
        yield pd.DataFrame({self.columns[0]: np.nan}, rows.index.difference(laid_out.index))
        with progress_bar(f"Measuring {self.name.replace('_', ' ')}", len(laid_out), "traces") as bar:
            for row, trace in laid_out.to_dict("index").items():
                yield pd.DataFrame({self.columns[0]: self.value(trace)}, [row])
                bar.update()

    def predictions(self, ids: NDArray[Any], positions: NDArray[Any]) -> "Iterator[Tensor]":
        """The log probabilities of the tokens at these rising positions, in pieces of (token, vocabulary)."""
        from lotinterp.capture.states import block_states
        from lotinterp.models.devices import inference
        from lotinterp.models.readout import log_probabilities

        decoder, first = self._model.decoder, int(positions[0])
        with inference(decoder.module):
            # A token is predicted at the position before it.
            (states,) = block_states(decoder, ids, [len(decoder.blocks) - 1], first - 1, int(positions[-1]))
            yield from log_probabilities(decoder, states[(positions - first).tolist()])

    def mean_log_probability(self, ids: NDArray[Any], start: int, end: int) -> float:
        total, position = 0.0, start
        for piece in self.predictions(ids, np.arange(start, end)):
            total += float(piece[range(len(piece)), ids[position : position + len(piece)].tolist()].sum())
            position += len(piece)
        return total / (end - start)
