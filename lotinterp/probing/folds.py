"""Scoring a probe at each layer on questions that it was not trained on, beside its control and its baselines."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from lotinterp.analysis.bootstrap import named
from lotinterp.errors import InputError
from lotinterp.probing.fitting import Fitter, Fold, Predictor, from_estimator
from lotinterp.probing.scores import Scores, Target
from lotinterp.progress import counted, progress_bar

Array = NDArray[Any]

# Each fold's probe was trained on the other folds, so their errors go together. That can double the variance.
_CROSS_VALIDATION_WIDENING = 2**0.5


def question_groups(traces: pd.DataFrame) -> Array:
    """A number for each question. Questions that share a trace's very text under other ids count as one."""
    ids = pd.factorize(traces["question_id"], sort=True)[0]
    shown = [tokens[:end].tobytes() for tokens, end in zip(traces["token_ids"], traces["span_end"], strict=True)]
    texts = pd.factorize(pd.Series(shown, dtype=object))[0] + len(traces)
    links = sparse.coo_array((np.ones(len(traces)), (ids, texts)), shape=(2 * len(traces),) * 2)
    return connected_components(links, directed=False)[1][ids]


@dataclass(frozen=True, eq=False)
class Design:
    """One row for each example."""

    target: Target
    questions: Array
    # The number of tokens in the example's trace.
    lengths: Array
    # Whether it may be trained on, and whether it is tested on.
    trainable: Array
    tested: Array
    # Its language, and a number for its pair of prompt and thinking language, less any that is the target.
    languages: Array
    language_cells: Array

    def folds(self, count: int, seed: int) -> list[Fold]:
        """Each tested row is tested once, by a probe that saw no row of its question."""
        _, first, owners = np.unique(self.questions, return_index=True, return_inverse=True)
        if (fewest := min(len(np.unique(self.questions[side])) for side in (self.trainable, self.tested))) < 2:
            raise InputError(f"A probe is tested on other questions, and there is only {counted(fewest, 'question')}.")
        if not np.isin(self.questions[self.tested], self.questions[self.trainable]).any():
            return [Fold.of(np.flatnonzero(self.trainable), np.flatnonzero(self.tested), self.questions, seed)]
        # Dealing the questions out in the order of their labels gives every fold its share of each class.
        order = np.random.default_rng(seed).permutation(len(first))
        label = self.target.values[first] if self.target.classes else np.zeros(len(first))
        trained = np.bincount(owners, self.trainable) > 0
        order = order[np.lexsort((label[order], trained[order]))]
        parts = (np.argsort(order) % count)[owners]
        return [
            Fold.of(np.flatnonzero(self.trainable & (parts != part)), test, self.questions, seed)
            for part in range(count)
            if len(test := np.flatnonzero(self.tested & (parts == part)))
        ]


def cross_validate(
    design: Design, read: Callable[[int], Array], layers: Sequence[int], fitter: Fitter, folds: int, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The scores by layer, and by language and layer. One layer is held at a time."""
    splits, rows = design.folds(folds, seed), np.flatnonzero(design.tested)
    targets = [design.target, design.target.shuffled(design.questions, seed)]

    def predictions(states: Array, fit: Fitter, wanted: Sequence[Target]) -> Array:
        out = np.zeros((len(wanted), len(states)))
        for fold, probes in zip(splits, fit(states, wanted, splits), strict=True):
            held_out = states[fold.test]
            out[:, fold.test] = [np.ravel(probe.predict(held_out)) for probe in probes]
        return out[:, rows]

    real, control = {}, {}
    with progress_bar("Probing", len(layers), "layers") as bar:
        for layer in layers:
            real[layer], control[layer] = predictions(read(layer), fitter, targets)
            bar.update()
    (by_length,) = predictions(np.log(design.lengths)[:, None], _from_length, targets[:1])
    baselines = {"baseline": by_length}
    if design.language_cells.any():
        cells = np.eye(design.language_cells.max() + 1)[design.language_cells]
        (baselines["language_baseline"],) = predictions(cells, _from_language, targets[:1])
    widening, chance = _CROSS_VALIDATION_WIDENING if len(splits) > 1 else 1.0, design.target.chance(rows)
    scores = Scores.of(design.target, rows, real | baselines, design.questions, seed)
    intervals = scores.intervals(widening)
    shuffled = Scores.of(targets[1], rows, control, design.questions, seed).intervals(widening)
    table = pd.concat([named(intervals, "score").drop(list(baselines)), named(shuffled, "control")], axis="columns")
    for name in baselines:
        table = table.assign(**named(intervals, name).loc[name])
    gains = replace(scores, table=scores.table.assign(chance=chance)).gains(layers, [*baselines, "chance"], widening)
    # Resamples of a perfect score do not vary, and only the score's own interval allows for that.
    gains["low"] = np.fmin(gains["low"], gains["value"] - (table["score"] - table["score_low"]))
    table = table.assign(chance=chance, **named(gains, "gain"))
    within = {
        language: Scores.of(design.target, rows, real, design.questions, seed, among)
        for language in pd.unique(design.languages[rows])
        if np.ptp(design.target.values[rows][among := design.languages[rows] == language]) > 0
    }
    each = pd.DataFrame(columns=["score", "score_low", "score_high"])
    if within:
        mean = pd.concat([own.table for own in within.values()]).groupby(level=0).mean()
        table = table.assign(**named(replace(scores, table=mean).intervals(widening), "within_language"))
        each = pd.concat(
            {name: named(own.intervals(widening), "score") for name, own in within.items()}, names=["language", "layer"]
        )
    return table.set_axis(pd.Index(layers, name="layer")), each


def _from_language(cells: Array, targets: Sequence[Target], folds: Sequence[Fold]) -> Iterator[Sequence[Predictor]]:
    """Each language's mean, or the class that is most over-represented in it."""
    for fold in folds:
        classifier = (
            RidgeClassifier(1e-6, class_weight="balanced")
            if np.ptp(targets[0].values[fold.train])
            else DummyClassifier()
        )
        yield from from_estimator(Ridge(1e-6) if targets[0].classes is None else classifier)(cells, targets, [fold])


def _from_length(lengths: Array, targets: Sequence[Target], folds: Sequence[Fold]) -> Iterator[Sequence[Predictor]]:
    """A curve and not a line, which could never pick a class of middling length."""
    numbers = targets[0].classes is None
    curve = make_pipeline(
        SplineTransformer(n_knots=8), Ridge() if numbers else RidgeClassifier(class_weight="balanced")
    )
    for fold in folds:
        varies = np.ptp(lengths[fold.train]) > 0 and np.ptp(targets[0].values[fold.train]) > 0
        estimator = curve if varies else DummyRegressor() if numbers else DummyClassifier()
        yield from from_estimator(estimator)(lengths, targets, [fold])
