"""Linear erasure of a concept: LEACE (Belrose et al., 2023), or the orthogonal projection.

The authors' package, concept-erasure, cannot be imported beside torch 2.16. The tests compare with it on an older one.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lotinterp.interventions.edits import Edit

Floats = NDArray[np.float64]


def eraser(states: NDArray[Any], concept: Floats, method: str, share: float) -> Edit:
    """After the edit, (trace, hidden) states do not covary with any column of the (trace, column) concept."""
    mean = states.mean(axis=0, dtype=np.float64)
    centred = states - mean
    vectors, sizes, _ = np.linalg.svd(centred.T @ (concept - concept.mean(axis=0)), full_matrices=False)
    # Where centroids already coincide, only rounding is left.
    read = basis = vectors[:, sizes > 1e-12 * len(states) * np.abs(states).max()]
    if method == "leace" and basis.size:
        # The same subspace is removed, but along the directions that are orthogonal to it once states are whitened.
        whitened = np.linalg.solve(_shrunk_covariance(centred), basis)
        read = whitened @ np.linalg.inv(basis.T @ whitened)
    write = share * basis.T
    return Edit(mean @ read @ write, read, write)


def _shrunk_covariance(centred: Floats) -> Floats:
    """Toward a multiple of the identity (Bodnar et al., 2014), so that it has an inverse however few the traces."""
    count, width = centred.shape
    covariance = centred.T @ centred / count
    trace = np.trace(covariance)
    noise, anisotropy = trace**2 / count, np.vdot(covariance, covariance) - trace**2 / width
    shrinkage = noise / max(anisotropy, noise)
    return (1 - shrinkage) * covariance + shrinkage * trace / width * np.eye(width)
