"""What a probe predicts, and how well: balanced accuracy for classes and R² for numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from lotinterp.analysis.bootstrap import as_shares, interval, resampled_sums
from lotinterp.errors import InputError

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Target:
    # Numbers, or indices into `classes`.
    values: Array
    classes: list[str] | None

    @classmethod
    def of(cls, labels: pd.Series, kind: str) -> Target:
        """From labels of which none is missing."""
        numbers = pd.to_numeric(labels, errors="coerce").astype("float64")
        if kind == "numbers" or (kind == "auto" and numbers.notna().all() and numbers.nunique() > 2):
            if not (finite := np.isfinite(numbers)).all():
                raise InputError(f"{labels.name} has the value {labels[~finite].iloc[0]!r}, which is no finite number.")
            return cls(numbers.to_numpy(), None)
        codes, names = pd.factorize(class_names(labels), sort=True)
        return cls(codes, list(names))

    @property
    def metric(self) -> str:
        return "R²" if self.classes is None else "balanced accuracy"

    def chance(self, rows: Array) -> float:
        return 0.0 if self.classes is None else 1 / len(np.unique(self.values[rows]))

    def shuffled(self, questions: Array, seed: int) -> Target:
        """Where a label belongs to the question, questions trade labels, so that the control could show a leak."""
        rng = np.random.default_rng(seed)
        _, first, owner = np.unique(questions, return_index=True, return_inverse=True)
        if (self.values == self.values[first][owner]).all():
            return replace(self, values=rng.permutation(self.values[first])[owner])
        return replace(self, values=rng.permutation(self.values))

    def merit(self, rows: Array, predicted: Array) -> float:
        """Ranks predictions of these rows as the score does, also where the score is not defined."""
        truth = self.values[rows]
        if self.classes is None:
            return -float(((predicted - truth) ** 2).sum())
        counts = np.bincount(truth)
        return float((np.bincount(truth, predicted == truth)[counts > 0] / counts[counts > 0]).mean())


def class_names(labels: pd.Series) -> pd.Series:
    """One file's 2, another's 2.0 and a third's "2" are one class."""
    return labels.map(lambda label: str(int(label) if isinstance(label, float) and label.is_integer() else label))


@dataclass(frozen=True, eq=False)
class Scores:
    """The scores of sets of predictions: in the first row on the sample, and then on resamples of its questions."""

    table: pd.DataFrame
    questions: int
    # For balanced accuracy, how many questions it effectively rests on, which the rarest class decides.
    effective_questions: float | None

    @classmethod
    def of(
        cls,
        target: Target,
        rows: Array,
        predictions: Mapping[Any, Array],
        questions: Array,
        seed: int,
        among: Any = True,
    ) -> Scores:
        """`among` marks the rows that count. Whichever they are, the resamples are the same."""
        truth, owners = target.values[rows], np.unique(questions[rows], return_inverse=True)[1]
        counts = np.ones(len(rows)) * among
        by_question = sparse.csr_array((counts, (owners, np.arange(len(rows)))))
        if target.classes is None:
            centred = truth - truth.mean()
            shared = np.stack([np.ones(len(rows)), centred, centred**2], axis=1)
            own = [by_question @ ((predicted - truth) ** 2)[:, None] for predicted in predictions.values()]
        else:
            shared = (truth[:, None] == np.unique(truth[counts > 0])).astype(np.float64)
            own = [by_question @ (shared * (predicted == truth)[:, None]) for predicted in predictions.values()]
        totals = np.hstack([by_question @ shared, *own])
        sums = np.vstack([totals.sum(axis=0), resampled_sums(totals, seed)])
        common, results = sums[:, None, : shared.shape[1]], sums[:, shared.shape[1] :].reshape(len(sums), len(own), -1)
        with np.errstate(invalid="ignore", divide="ignore"):
            if target.classes is None:
                # A resample whose labels are all equal has no R², whatever rounding leaves of their variance.
                spread = common[..., 2] - common[..., 1] ** 2 / common[..., 0]
                scores = 1 - results[..., 0] / np.where(spread > 1e-9 * common[..., 2], spread, np.nan)
            else:
                scores = np.nansum(results / common, axis=-1) / (common > 0).sum(axis=-1)
        count, having = len(np.unique(owners[counts > 0])), (totals[:, : shared.shape[1]] > 0).sum(axis=0)
        effective = None if target.classes is None else min(count, len(having) ** 2 / (1 / having).sum())
        return cls(pd.DataFrame(scores, columns=list(predictions)), count, effective)

    def _bounds(self, table: pd.DataFrame, widening: float) -> pd.DataFrame:
        value = table.iloc[0]
        bounds = pd.DataFrame(
            [interval(column, self.questions) for column in table.to_numpy()[1:].T], table.columns, ["low", "high"]
        )
        return (bounds.sub(value, axis="index") * widening).add(value, axis="index").assign(value=value)

    def intervals(self, widening: float = 1.0) -> pd.DataFrame:
        """`value`, `low` and `high` for each set of predictions."""
        table = self._bounds(self.table, widening)
        if self.effective_questions:
            table = as_shares(table.assign(questions=self.effective_questions))
        return table.assign(
            low=table["low"].clip(lower=0 if self.effective_questions else None), high=table["high"].clip(upper=1)
        )

    def gains(self, layers: Sequence[Any], baselines: Sequence[Any], widening: float) -> pd.DataFrame:
        """Each layer's score less the strongest baseline's, with an interval that holds for all the layers at once."""
        tables = []
        for baseline in baselines:
            gains = self.table[list(layers)].sub(self.table[baseline], axis="index")
            errors = ((gains - gains.mean()).abs() / gains.std()).iloc[1:].max(axis="columns")
            tables.append(self._bounds(gains, widening * np.fmax(1, errors.quantile(0.95) / 1.96)))
        return pd.concat(tables).groupby(level=0, sort=False).min()
