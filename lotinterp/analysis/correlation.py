"""The one correlation, with all that a fragile one over a few languages needs beside it."""

import math
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from lotinterp import languages
from lotinterp.control_groups import is_control
from lotinterp.errors import InputError

Floats = NDArray[np.float64]

# A p below this counts as evidence.
LEVEL = 0.05
_FEWEST_POINTS = 4
_PERMUTATIONS = 9999
_EXACT_UP_TO = 8
_INDICES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Estimate:
    """A coefficient, its 95 % interval and its two-sided permutation p. All are NaN when there is a `reason`."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    n: int = 0
    reason: str | None = None

    def __str__(self) -> str:
        if self.reason:
            return f"not estimable: {self.reason}"
        return f"{self.value:.2f} (95 % interval {self.low:.2f} to {self.high:.2f}, p = {self.p:.2g}, n = {self.n})"


@dataclass(frozen=True, repr=False)
class Correlation:
    """Where an anchor was named, every number here leaves it out, except `with_anchor`."""

    pearson: Estimate
    spearman: Estimate
    n: int
    # The lowest and the highest Pearson coefficient when one point is left out.
    leave_one_out: tuple[float, float]
    with_anchor: Correlation | None = None
    # Holding all controls fixed, and each one alone.
    partial: Estimate | None = None
    partials: dict[str, Estimate] = field(default_factory=dict)
    # The labels for which x or y has no value.
    dropped: list[Any] = field(default_factory=list)
    # `x` and `y` for each label, the anchor among them.
    points: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)
    anchor: Any = None
    titles: tuple[str, str] = ("x", "y")

    def estimates(self) -> dict[str, Estimate]:
        rows = {"Pearson": self.pearson, "Spearman": self.spearman}
        if self.with_anchor:
            rows |= {f"{name}, with the anchor": row for name, row in self.with_anchor.estimates().items()}
        rows |= {f"Partial, given {name}": row for name, row in self.partials.items()}
        if self.partial and len(self.partials) > 1:
            rows["Partial, given all controls"] = self.partial
        return rows

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(map(vars, self.estimates().values()), index=list(self.estimates()))
        frame.loc["Pearson", ["leave_one_out_low", "leave_one_out_high"]] = self.leave_one_out
        return frame.rename_axis("estimate")

    def _repr_html_(self) -> str:
        return self.to_frame().dropna(axis="columns", how="all").to_html(float_format="{:.3f}".format, na_rep="")

    def __repr__(self) -> str:
        lines = [f"{name}: {row}" for name, row in self.estimates().items()]
        if not math.isnan(self.leave_one_out[0]):
            lines.append("Pearson, leaving one out: {:.2f} to {:.2f}".format(*self.leave_one_out))
        if self.dropped:
            lines.append(f"Without a value: {', '.join(map(str, self.dropped))}")
        return "\n".join(lines)


def correlate(
    x: pd.Series, y: pd.Series, anchor: Any = None, controls: pd.DataFrame | None = None, *, seed: int = 0
) -> Correlation:
    """Correlate two Series, joined on their index. Language labels are joined by meaning.

    The `anchor` is left out of the headline, since its distance from itself is 0 by construction.
    `controls` has a column for each quantity to hold fixed in a partial correlation.
    """
    both, dropped = _joined(pd.DataFrame({"x": x}), y)
    points, label, with_anchor = both, None, None
    if anchor is not None:
        label = languages.find_anchor(anchor, [*both.index, *dropped], "the labels")
        with_anchor = correlate(both["x"], both["y"], seed=seed)
        both = both[both.index != label]
    xs, ys = both["x"].to_numpy(), both["y"].to_numpy()
    pearson = _estimate(xs, ys, seed)
    ranks = both.rank()
    partial, partials = None, {}
    if controls is not None:
        fixed = _numeric(_relabelled(pd.DataFrame(controls), both.index)).reindex(both.index)
        partial = _partial(xs, ys, fixed.to_numpy(), seed)
        partials = {str(name): _partial(xs, ys, fixed[[name]].to_numpy(), seed) for name in fixed}
    return Correlation(
        pearson=pearson,
        spearman=_estimate(ranks["x"].to_numpy(), ranks["y"].to_numpy(), seed, ranked=True),
        n=len(both),
        leave_one_out=(math.nan, math.nan) if pearson.reason else _leave_one_out(xs, ys),
        with_anchor=with_anchor,
        partial=partial,
        partials=partials,
        dropped=dropped,
        points=points,
        anchor=label,
        titles=(str(getattr(x, "name", None) or "x").capitalize(), str(getattr(y, "name", None) or "y").capitalize()),
    )


def correlate_layers(x: pd.DataFrame, y: pd.Series, anchor: Any = None, *, seed: int = 0) -> pd.DataFrame:
    """Pearson's r of each column of `x` with `y`. `p_corrected` allows for having tried every column.

    The correction compares each r with the largest one of the whole scan in each permutation, so it
    costs little where neighbouring layers say the same.
    """
    both, dropped = _joined(x, y)
    if anchor is not None:
        both = both[both.index != languages.find_anchor(anchor, [*both.index, *dropped], "the labels")]
    xs, ys = both.drop(columns="y").to_numpy(), both["y"].to_numpy()
    scan = pd.DataFrame([vars(_estimate(column, ys, seed)) for column in xs.T], index=x.columns)
    scan["p_corrected"] = math.nan
    if (estimable := scan["reason"].isna().to_numpy()).any():
        largest = np.abs(_null(_unit(xs[:, estimable]), _unit(ys), seed)).max(axis=1)
        scan.loc[estimable, "p_corrected"] = [_p_value(largest, r) for r in scan["value"][estimable]]
    return scan


def holm(p_values: pd.Series) -> pd.Series:
    """Each p corrected for the number of tests."""
    rising = p_values.dropna().sort_values(kind="stable")
    return (rising * np.arange(len(rising), 0, -1)).cummax().clip(upper=1).reindex(p_values.index)


def _relabelled(table: Any, labels: pd.Index) -> Any:
    """The table with its spellings of a language changed to those among `labels`."""
    for index in (table.index, labels):
        if index.has_duplicates:
            raise InputError(f"The label {index[index.duplicated()][0]!r} occurs twice, so the join is ambiguous.")
    unmatched = [label for label in labels.difference(table.index, sort=False) if isinstance(label, str)]
    by_meaning = {languages.meaning(label): label for label in unmatched}
    others = [label for label in table.index.difference(labels, sort=False) if isinstance(label, str)]
    names = {o: by_meaning.pop(languages.meaning(o)) for o in others if languages.meaning(o) in by_meaning}
    return table.rename(index=names)


def _numeric(table: pd.DataFrame) -> pd.DataFrame:
    try:
        return table.astype("float64").replace([np.inf, -np.inf], np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Only numbers can be correlated: {error}") from error


def _joined(x: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, list[Any]]:
    both = _numeric(pd.concat([x, _relabelled(pd.Series(y), x.index).rename("y")], axis="columns"))
    both = both[~np.array(list(map(is_control, both.index)), bool)]
    complete = both.notna().all(axis="columns")
    return both[complete], list(both.index[~complete])


def _unit(values: Floats) -> Floats:
    centred = values - values.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def _is_constant(values: Floats) -> bool:
    return bool(np.ptp(values) <= 1e-12 * np.abs(values).max())


def _residuals(values: Floats, basis: Floats) -> Floats:
    """What is left along the last axis once an orthonormal basis is projected out."""
    return values - values @ basis @ basis.T


def _estimate(x: Floats, y: Floats, seed: int, *, ranked: bool = False, basis: Floats | None = None) -> Estimate:
    n, held = len(x), 0 if basis is None else basis.shape[1]
    if n < _FEWEST_POINTS + held:
        return Estimate(n=n, reason=f"{n} points are too few, and at least {_FEWEST_POINTS + held} are needed")
    for name, values in (("x", x), ("y", y)):
        if _is_constant(values):
            return Estimate(n=n, reason=f"{name} is constant")
        if basis is not None and np.linalg.norm(_residuals(_unit(values), basis)) < 1e-8:
            return Estimate(n=n, reason=f"the controls determine {name}")
    x, y = (_unit(values if basis is None else _residuals(values, basis)) for values in (x, y))
    r = float(np.clip(x @ y, -1, 1))
    # Fisher's z, with Bonett and Wright's variance for ranks.
    spread = special.ndtri(0.975) * math.sqrt((1 + r * r / 2 if ranked else 1) / (n - 3 - held))
    with np.errstate(divide="ignore"):
        low, high = np.tanh(np.arctanh(r) + np.array([-spread, spread]))
    return Estimate(r, float(low), float(high), _p_value(np.abs(_null(x, y, seed, basis)), r), n)


def _partial(x: Floats, y: Floats, controls: Floats, seed: int) -> Estimate:
    known = np.isfinite(controls).all(axis=1)
    if not known.any():
        return Estimate(reason="the controls have no values for these labels")
    varying = [_unit(column) for column in controls[known].T if not _is_constant(column)]
    vectors, sizes, _ = np.linalg.svd(np.reshape(varying, (-1, known.sum())).T, full_matrices=False)
    return _estimate(x[known], y[known], seed, basis=vectors[:, sizes > 1e-8])


@cache
def _all_orders(n: int) -> NDArray[np.int64]:
    return np.array(list(permutations(range(n))))


def _null(x: Floats, y: Floats, seed: int, basis: Floats | None = None) -> Floats:
    """The coefficients when y is permuted, the unpermuted one included, which keeps the test's level."""
    n = len(y)
    rng = np.random.default_rng(seed)
    sizes = map(len, np.array_split(np.arange(_PERMUTATIONS), 1 + _PERMUTATIONS * n // _INDICES_AT_ONCE))
    drawn = (rng.permuted(np.tile(y, (size, 1)), axis=1) for size in sizes)
    coefficients = [] if n <= _EXACT_UP_TO else [y[None] @ x]
    for shuffled in [y[_all_orders(n)]] if n <= _EXACT_UP_TO else drawn:
        if basis is not None:  # Freedman and Lane: permuted residuals are adjusted again
            shuffled = _residuals(shuffled, basis)
            shuffled /= np.linalg.norm(shuffled, axis=1, keepdims=True).clip(min=1e-12)
        coefficients.append(shuffled @ x)
    return np.concatenate(coefficients)


def _p_value(null: Floats, r: float) -> float:
    return float(np.mean(null >= abs(r) - 1e-12))


def _leave_one_out(x: Floats, y: Floats) -> tuple[float, float]:
    # For centred unit vectors, removing a point takes n / (n - 1) of its product from each sum.
    x, y, scale = _unit(x), _unit(y), len(x) / (len(x) - 1)
    spread_x, spread_y = 1 - scale * x * x, 1 - scale * y * y
    if min(spread_x.min(), spread_y.min()) < 1e-12:
        return math.nan, math.nan
    coefficients = np.clip((x @ y - scale * x * y) / np.sqrt(spread_x * spread_y), -1, 1)
    return float(coefficients.min()), float(coefficients.max())
