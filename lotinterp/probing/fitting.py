"""Fitting one probe to one layer's states. Every function here sees only the rows that it is given to train on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from lotinterp.probing.scores import Target

Array = NDArray[Any]

# Ridge penalties on standardised states, as multiples of their width. The first of equal scores wins.
PENALTIES = (1.0, 0.1, 0.01, 10.0)
# The inverse penalties of logistic regression.
LOGISTIC_C = (0.01, 1.0)
# The best penalty is a ratio of noise to signal, which does not depend on the number of rows. So few are enough.
_TUNING_ROWS = 1000


class Predictor(Protocol):
    def predict(self, states: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class LinearProbe:
    """On raw states. With several columns of weights it predicts the class of the highest, and else a number."""

    weights: Array
    bias: Array

    def predict(self, states: Array) -> Array:
        outputs = states @ self.weights + self.bias
        # Where the classes' means coincide, as after erasure, the weights are 0 but for rounding, which must not vote.
        return outputs.round(9).argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0]


@dataclass(frozen=True)
class Fold:
    """Rows to train on and to test on, and a split of some of the training rows for tuning."""

    train: Array
    test: Array
    tuning: tuple[Array, Array]

    @classmethod
    def of(cls, train: Array, test: Array, questions: Array, seed: int) -> Fold:
        order = np.random.default_rng(seed).permutation(np.unique(questions[train]))
        held_out = np.isin(questions[train], order[::3])
        shuffled = np.random.default_rng(seed).permutation(len(train))
        fit, check = (np.sort(train[shuffled[side[shuffled]][:_TUNING_ROWS]]) for side in (~held_out, held_out))
        return cls(train, test, (fit, check))


# For each fold, a predictor for each target. What is tuned is tuned on the first target.
Fitter = Callable[[Array, Sequence[Target], Sequence[Fold]], Iterator[Sequence[Predictor]]]


def _moments(states: Array) -> tuple[Array, Array]:
    """The mean and the scale of each column. A constant one has the scale 1."""
    mean = states.mean(axis=0, dtype=np.float64).astype(states.dtype)
    centred = states - mean
    spread = np.sqrt(np.einsum("th,th->h", centred, centred) / len(states))
    return mean, np.where(spread > np.finfo(states.dtype).eps * np.abs(mean), spread, 1).astype(states.dtype)


def _solve(products: Array, penalty: Array | float, right: Array) -> Array:
    """(products + penalty on the diagonal)^-1 right. It overwrites `products`, and reads one triangle of it."""
    products[np.diag_indices_from(products)] += penalty
    factor = linalg.cho_factor(products.T, lower=True, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, right.astype(products.dtype), check_finite=False)


def _outputs(target: Target, rows: Array) -> tuple[Array, Array]:
    """What ridge regression is fitted to, centred, and the offset to add to its predictions.

    A class's indicator is divided by its share, so that the highest prediction is the best one for balanced accuracy.
    Weighting the rows would do that too, but would give each fold and each target a covariance of its own.
    """
    if target.classes is None:
        values = target.values[rows, None]
        return values - values.mean(), values.mean(axis=0)
    indicators = target.values[rows, None] == np.arange(len(target.classes))
    shares = indicators.mean(axis=0)
    return (indicators - shares) / np.where(shares > 0, shares, 1), np.where(shares > 0, 0, -np.inf)


def _on_raw_states(weights: Array, offsets: Sequence[Array], mean: Array, scale: Array) -> list[LinearProbe]:
    parts = np.hsplit(weights / scale[:, None], len(offsets))
    return [LinearProbe(own, offset - mean @ own) for own, offset in zip(parts, offsets, strict=True)]


def _ridge_path(
    states: Array, targets: Sequence[Target], rows: Array, penalties: Sequence[float]
) -> Iterator[list[LinearProbe]]:
    """The probes for each penalty, from the smaller of the two product matrices."""
    mean, scale = _moments(states[rows])
    scaled = (states[rows] - mean) / scale
    columns, offsets = zip(*(_outputs(target, rows) for target in targets), strict=True)
    outputs, width = np.hstack(columns).astype(states.dtype), states.shape[1]
    few = len(rows) < width
    products = scaled @ scaled.T if few else scaled.T @ scaled
    for penalty in penalties:
        solved = _solve(products.copy(), penalty * width, outputs if few else scaled.T @ outputs)
        yield _on_raw_states(scaled.T @ solved if few else solved, offsets, mean, scale)


def _tuned(
    candidates: Sequence[float], fitted: Iterator[Predictor], states: Array, target: Target, fold: Fold
) -> float:
    fit, check = fold.tuning
    if not len(fit) or np.ptp(target.values[fit]) == 0:
        return candidates[0]
    held_out = states[check]
    return candidates[int(np.argmax([target.merit(check, probe.predict(held_out)) for probe in fitted]))]


def ridge(states: Array, targets: Sequence[Target], folds: Sequence[Fold]) -> Iterator[Sequence[Predictor]]:
    """Ridge regression on standardised states. One factorisation serves all classes and all targets."""
    width = states.shape[1]
    partition = len(folds) > 2 and all(len(fold.train) + len(fold.test) == len(states) for fold in folds)
    shared = _SharedProducts(states, folds) if partition and len(folds[0].train) > 0.6 * width else None
    for fold in folds:
        path = (probes[0] for probes in _ridge_path(states, targets[:1], fold.tuning[0], PENALTIES))
        penalty = _tuned(PENALTIES, path, states, targets[0], fold)
        probes = shared.fit(targets, fold, penalty) if shared else None
        yield probes or next(_ridge_path(states, targets, fold.train, [penalty]))


class _SharedProducts:
    """The products of the columns, computed once for all folds. A training side's are the total less its test side's.

    The states are first standardised as a whole, to keep float32 accurate. Nothing leaks by that: each fold
    then centres and scales by its own training side, which undoes any earlier shift and scale exactly.
    """

    def __init__(self, states: Array, folds: Sequence[Fold]) -> None:
        self._mean, self._scale = _moments(states)
        self._states = (states - self._mean) / self._scale
        self._constant = ~self._states.any(axis=0)
        self._total = np.zeros((states.shape[1],) * 2, states.dtype)
        self._parts = {id(fold): self._products(fold.test) for fold in folds}
        for part in self._parts.values():
            self._total += part

    def _products(self, rows: Array) -> Array:
        """One triangle, the one that `_solve` reads."""
        return linalg.get_blas_funcs("syrk", [self._states])(1.0, self._states[rows].T, lower=True).T

    def fit(self, targets: Sequence[Target], fold: Fold, penalty: float) -> list[LinearProbe] | None:
        """None where the test side holds nearly all of a column's variance, which the subtraction would lose."""
        count, width = len(fold.train), self._states.shape[1]
        columns, offsets = zip(*(_outputs(target, fold.train) for target in targets), strict=True)
        # Outputs that are 0 on the test side spare a copy of the training side. The last column gives its mean.
        outputs = np.zeros((len(self._states), 1 + sum(map(len, offsets))), self._states.dtype)
        outputs[fold.train] = np.hstack([*columns, np.full((count, 1), 1 / count)])
        sums = self._states.T @ outputs
        mean, products = sums[:, -1].copy(), self._parts.pop(id(fold))
        np.subtract(self._total, products, out=products)
        linalg.get_blas_funcs("syr", [products])(-count, mean, a=products.T, lower=True, overwrite_a=True)
        variances = np.where(self._constant, 1, products.diagonal() / count)
        if variances.min() < 0.01:
            return None
        # Scaling a column is the same as scaling its penalty.
        weights = _solve(products, penalty * width * variances, sums[:, :-1])
        return _on_raw_states(weights, offsets, self._mean + mean * self._scale, self._scale)


def _logistic(states: Array, target: Target, rows: Array, inverse_penalty: float) -> LinearProbe:
    scaler, labels = StandardScaler().fit(states[rows]), target.values[rows]
    present = np.unique(labels)
    weights, bias = np.zeros((states.shape[1], len(target.classes or []))), np.full(len(target.classes or []), -np.inf)
    bias[present] = 0
    if len(present) > 1:
        model = LogisticRegression(alpha=1 / inverse_penalty, class_weight="balanced", max_iter=1000)
        model.fit(scaler.transform(states[rows]), labels)
        # With two classes, scikit-learn gives the second one's weights alone.
        fitted = present[-len(model.coef_) :]
        weights[:, fitted], bias[fitted] = model.coef_.T, model.intercept_
    return _on_raw_states(weights, [bias], scaler.mean_, scaler.scale_)[0]


def logistic(states: Array, targets: Sequence[Target], folds: Sequence[Fold]) -> Iterator[Sequence[Predictor]]:
    for fold in folds:
        path = (_logistic(states, targets[0], fold.tuning[0], value) for value in LOGISTIC_C)
        best = _tuned(LOGISTIC_C, path, states, targets[0], fold)
        yield [_logistic(states, target, fold.train, best) for target in targets]


def _nearest_centroid(states: Array, target: Target, rows: Array) -> LinearProbe:
    members = target.values[rows] == np.arange(len(target.classes or []))[:, None]
    mean, counts = states[rows].mean(axis=0), members.sum(axis=1)
    centroids = members.astype(states.dtype) @ (states[rows] - mean) / counts.clip(min=1)[:, None]
    bias = np.where(counts > 0, -(centroids**2).sum(axis=1) / 2, -np.inf)
    return LinearProbe(centroids.T, bias - centroids @ mean)


def mean_difference(states: Array, targets: Sequence[Target], folds: Sequence[Fold]) -> Iterator[Sequence[Predictor]]:
    """The nearest centroid, unscaled, so that two classes' weights differ by the direction that steering adds."""
    for fold in folds:
        yield [_nearest_centroid(states, target, fold.train) for target in targets]


def from_estimator(estimator: Any) -> Fitter:
    """Any scikit-learn estimator, which gets the raw states. Scaling and tuning belong in its pipeline."""

    def fit(states: Array, targets: Sequence[Target], folds: Sequence[Fold]) -> Iterator[Sequence[Predictor]]:
        for fold in folds:
            yield [clone(estimator).fit(states[fold.train], target.values[fold.train]) for target in targets]

    return fit


def kind_of(estimator: Any) -> str:
    return "classes" if is_classifier(estimator) else "numbers"


FITTERS: dict[str, Fitter] = {"ridge": ridge, "logistic": logistic, "mean_difference": mean_difference}
