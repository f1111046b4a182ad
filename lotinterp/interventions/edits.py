"""An edit to a model's states, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import xxhash
from numpy.typing import ArrayLike, NDArray

from lotinterp.errors import InputError
from lotinterp.hashing import digest
from lotinterp.settings import GenerateSettings

# Where an intervention edits: each block's output, or the activated gate of its MLP.
BLOCK, NEURONS = "block", "neurons"


@dataclass(frozen=True, eq=False)
class Edit:
    """state + shift - state @ read @ write. Steering has only the shift, and erasure has all three."""

    # (hidden), (hidden, rank) and (rank, hidden)
    shift: NDArray[np.float64]
    read: NDArray[np.float64]
    write: NDArray[np.float64]

    @classmethod
    def adding(cls, vector: ArrayLike) -> Edit:
        shift = np.asarray(vector, dtype=np.float64)
        if shift.ndim != 1 or not np.isfinite(shift).all():
            raise InputError(f"A direction is one vector of finite numbers, and this has the shape {shift.shape}.")
        return cls(shift, np.zeros((len(shift), 0)), np.zeros((0, len(shift))))

    @classmethod
    def setting(cls, dimensions: NDArray[np.int64], values: NDArray[np.float64], width: int) -> Edit:
        write = (dimensions[:, None] == np.arange(width)).astype(np.float64)
        return cls(values @ write, write.T, write)

    def __call__(self, states: NDArray[Any]) -> NDArray[np.float64]:
        return states + self.shift - states @ self.read @ self.write


@dataclass(frozen=True, eq=False, repr=False)
class Intervention:
    """For some layers, an edit to the states. `lot.steering`, `lot.erasure` and `lot.neuron_switch` make them."""

    edits: Mapping[int, Edit]
    # Stands for the edits in a trace's identity.
    identity: str
    # What a run records of it.
    description: dict[str, Any] = field(default_factory=dict)
    site: str = BLOCK
    # The tokens that generation edits: `thinking`, `prompt` or `both`.
    span: str = "thinking"

    @classmethod
    def adding(cls, vectors: Mapping[int, ArrayLike]) -> Intervention:
        """Add your own vector at each of these layers."""
        edits = {int(layer): Edit.adding(vector) for layer, vector in vectors.items()}
        hashes = {layer: xxhash.xxh3_64_hexdigest(edit.shift.tobytes()) for layer, edit in edits.items()}
        return cls(edits, digest(hashes), {"kind": "vector", "layers": sorted(edits)})

    def on(self, span: str) -> Intervention:
        """The same edits, made on the `thinking`, on the `prompt`, which is all that comes before it, or on `both`."""
        if GenerateSettings.parse({"edit_span": span}).edit_span == self.span:
            return self
        return replace(
            self, span=span, identity=digest(self.identity, span), description=self.description | {"span": span}
        )

    @property
    def changes_states(self) -> bool:
        return any(edit.shift.any() or edit.write.any() for edit in self.edits.values())

    def check_fits_model(self, name: str, config: Any) -> None:
        inner = getattr(config, "intermediate_size", None) or getattr(config, "n_inner", None) or 4 * config.hidden_size
        self.check_fits(name, config.num_hidden_layers, inner if self.site == NEURONS else config.hidden_size)

    def check_fits(self, name: str, depth: int, hidden: int) -> None:
        for layer, edit in self.edits.items():
            if not 0 <= layer < depth or len(edit.shift) != hidden:
                raise InputError(
                    f"The intervention edits {len(edit.shift)} dimensions at layer {layer}, and {name} has "
                    f"{hidden} at layers 0 to {depth - 1}. Take the directions from this model's own activations."
                )

    def __repr__(self) -> str:
        return f"<Intervention: {', '.join(f'{name} {value}' for name, value in self.description.items())}>"


@dataclass(frozen=True)
class EditedSpan:
    """The half-open span of a sequence's positions that an intervention edits."""

    intervention: Intervention
    start: int
    end: int
