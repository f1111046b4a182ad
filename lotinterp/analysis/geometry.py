"""Where each language lies in activation space."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from lotinterp import languages
from lotinterp.analysis.centroids import Centroids, cosine_distances, directions, jackknifed
from lotinterp.analysis.table_result import TableResult
from lotinterp.control_groups import control_kind
from lotinterp.run.folder import without_none
from lotinterp.run.reading import StoreLike, store_and_run
from lotinterp.run.same_text import same_text_store
from lotinterp.run.view import RunView
from lotinterp.sets import language_column
from lotinterp.settings import AnalysisSettings
from lotinterp.store.reader import Store
from lotinterp.traces import LANGUAGES, group_labels, refuse_pooling

_LARGEST_DIMENSIONS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Geometry(TableResult):
    # The anchor's label, as the traces write it.
    anchor: Any
    # (language, layer, hidden)
    centroids: xr.DataArray
    # (language, other, layer)
    cosines: xr.DataArray
    # (language, layer): 1 - cosine to the anchor.
    distances: xr.DataArray
    # (layer): the distance between random halves of the anchor's traces. NaN if it has only one.
    noise_floor: xr.DataArray
    # (language, layer, axis): the angle comes from a PCA, and the radius is the distance.
    map: xr.DataArray
    # (language, layer): the distance after each dimension is centred and divided by its spread over traces.
    standardised: xr.DataArray
    # (layer): the share of the anchor centroid's squared length that lies in its five largest dimensions.
    largest_share: xr.DataArray
    # (language, fold): the mean distance without one fold of the questions, from which the intervals come.
    jackknife: pd.DataFrame
    # For each language: the distances as means over layers, the interval, and what they rest on.
    summary: pd.DataFrame
    # Traces that have no value in the grouping column.
    unlabelled: int

    def without_controls(self) -> Geometry:
        """The same for the languages alone. No control has a part in their numbers."""
        if "control" not in self.summary:
            return self
        kept = (self.summary["control"] == "").to_numpy()
        arrays = {name: own[kept] for name, own in vars(self).items() if "language" in getattr(own, "dims", ())}
        arrays["cosines"] = arrays["cosines"][:, kept]
        return replace(
            self, **arrays, jackknife=self.jackknife[kept], summary=self.summary[kept].drop(columns="control")
        )

    def shown(self) -> tuple[str, pd.DataFrame]:
        return f"Distance from {self.anchor}, mean over {self.distances.sizes['layer']} layers", self.summary


def geometry(
    store: StoreLike,
    by: str | None = None,
    anchor: Any = None,
    *,
    weighting: Literal["trace", "token"] | None = None,
    first_sample: bool | None = None,
    pca: Literal["mean", "anchor"] | None = None,
    seed: int = 0,
) -> Geometry:
    """A centroid for each language and layer, and the distances between them.

    What is omitted follows the run's `analysis` settings or, for a Store, their defaults.

    Args:
        store: A store, a run, a view or a path.
        by: The column of the languages. By default `thinking_language`, or `input_language` where thinking was free.
        anchor: The value of `by` from which distances are measured.
        weighting: What counts equally in a centroid.
        first_sample: Build centroids from each question's first sample alone.
        pca: The origin of the map's principal axes.
        seed: Fixes the random halves of the noise floor.
    """
    store, run = store_and_run(store)
    given = {"weighting": weighting, "first_sample": first_sample, "pca": pca}
    settings = AnalysisSettings.parse((run.analysis.model_dump() if run else {}) | without_none(given))
    by, anchor = by or language_column(store.traces), settings.anchor if anchor is None else anchor
    store = store.without_controls(by)
    refuse_pooling(store.traces, [by])
    labels = group_labels(store.traces, by)
    keep = labels.notna()
    if settings.first_sample:
        keep &= store.traces.groupby([labels, "question_id"])["sample"].rank(method="first") == 1
    store = store.select(keep.to_numpy())
    codes, names = pd.factorize(labels[keep])
    anchor = languages.find_anchor(anchor, list(names), f"the values of {by}")
    origin = list(names).index(anchor)

    weights = store.traces["tokens"].to_numpy(np.float64) if settings.weighting == "token" else np.ones(len(store))
    kinds = np.array([control_kind(name) * (by == "thinking_language") for name in names])
    found = Centroids.of(store, codes, weights, origin, kinds == "", seed)

    units = directions(found.means)
    cosines = np.clip(units.transpose(1, 0, 2) @ units.transpose(1, 2, 0), -1, 1).transpose(1, 2, 0)
    cosines[np.arange(len(names)), np.arange(len(names))] = 1
    distances = 1 - cosines[origin]
    scaled = (found.means - found.overall) / found.spread
    # Centred, two languages always lie opposite each other.
    standardised = cosine_distances(scaled, scaled[origin]) * (1 if (kinds == "").sum() > 2 else np.nan)
    largest = np.sort(units[origin] ** 2)[:, -_LARGEST_DIMENSIONS:].sum(axis=1)

    axes = {"language": names.to_numpy(dtype=object), "layer": store.manifest.layers}
    spans, traces = store.traces[["tokens", "characters"]].groupby(codes).sum().to_numpy(np.float64), np.bincount(codes)
    mean = distances.mean(axis=1)
    unbiased, low, high = jackknifed(mean, found.jackknife).clip(min=0)
    summary = {
        "distance": mean,
        "distance_low": np.minimum(low, mean),
        # The paper's distance is biased upward, and may lie above the interval of the true one.
        "distance_high": np.maximum(high, mean),
        "distance_unbiased": unbiased,
        "standardised_distance": standardised.mean(axis=1),
        "noise_floor": found.noise_floor.mean(),
        "traces": traces,
        "tokens_per_trace": spans[:, 0] / traces,
        "tokens_per_character": spans[:, 0] / spans[:, 1].clip(min=1),
    } | ({"control": kinds} if (kinds != "").any() else {})
    by_layer = {"layer": axes["layer"]}
    geo = Geometry(
        anchor=anchor,
        centroids=xr.DataArray(found.means, axes, (*axes, "hidden"), "centroid"),
        cosines=xr.DataArray(cosines, axes | {"other": axes["language"]}, ("language", "other", "layer"), "cosine"),
        distances=xr.DataArray(distances, axes, tuple(axes), "distance"),
        noise_floor=xr.DataArray(found.noise_floor, by_layer, "layer", "noise_floor"),
        map=xr.DataArray(
            _radial_map(units, distances, origin, kinds == "", settings.pca),
            axes | {"axis": ["x", "y"]},
            (*axes, "axis"),
            "map",
        ),
        standardised=xr.DataArray(standardised, axes, tuple(axes), "standardised_distance"),
        largest_share=xr.DataArray(largest, by_layer, "layer", "largest_share"),
        jackknife=pd.DataFrame(found.jackknife, names.rename(by)),
        summary=pd.DataFrame(summary, index=names.rename(by)),
        unlabelled=int(labels.isna().sum()),
    )
    return with_same_text(geo, store, run) if run else geo


def with_same_text(geo: Geometry, store: Store, run: RunView) -> Geometry:
    """With the column `same_text_distance`, if the run's study has captured the same text in every language."""
    same = same_text_store(run.folder, store.manifest.model_identity, store.manifest.settings)
    if same is None or geo.summary.index.name not in LANGUAGES:
        return geo
    if not languages.find(geo.anchor, same.traces["input_language"].unique()):
        return geo
    distances = geometry(same, "input_language", geo.anchor).summary["distance"]
    own = [distances.get(languages.find(label, distances.index), np.nan) for label in geo.summary.index]
    return replace(geo, summary=geo.summary.assign(same_text_distance=own))


def trace_distances(store: Store, geo: Geometry) -> xr.DataArray:
    """Each trace's cosine distance to the anchor's centroid: (trace, layer)."""
    anchor = directions(geo.centroids.sel(language=geo.anchor).to_numpy()).astype(np.float32)
    distances = np.empty((len(store), len(anchor)))
    for rows, means in store.mean_chunks():
        distances[rows] = 1 - np.einsum("tlh,lh->tl", means, anchor) / np.sqrt(np.einsum("tlh,tlh->tl", means, means))
    coords = {"trace": store.traces["trace_id"].to_numpy(dtype=object), "layer": store.manifest.layers}
    return xr.DataArray(distances, coords, tuple(coords), "distance")


def _radial_map(
    units: NDArray[np.float64], distances: NDArray[np.float64], origin: int, is_language: NDArray[np.bool_], pca: str
) -> Any:
    """The axes are those of the languages, so that controls move none of them."""
    is_fitted = is_language | (np.arange(len(units)) == origin)
    centred = (units - (units[origin] if pca == "anchor" else units[is_fitted].mean(axis=0))).transpose(1, 0, 2)
    # There are far fewer languages than dimensions, so the Gram matrix is the cheap way to the components.
    products = centred @ centred[:, is_fitted].transpose(0, 2, 1)
    sizes, vectors = np.linalg.eigh(products[:, is_fitted])
    scores = (products @ vectors / np.sqrt(np.where(sizes > 1e-14, sizes, np.inf))[:, None, :])[..., :-3:-1]
    scores = np.pad(scores, [(0, 0), (0, 0), (0, 2 - scores.shape[-1])])
    # A component's sign is arbitrary. Keeping it from layer to layer makes the layers comparable by eye.
    sizes = np.abs(scores[0]) * is_fitted[:, None]
    # The first of the largest, since two languages tie exactly and rounding must not choose between them.
    previous = np.arange(len(sizes))[:, None] == (sizes >= 0.999 * sizes.max(axis=0)).argmax(axis=0)
    for layer in scores:
        layer *= np.where((layer * previous).sum(axis=0) < 0, -1, 1)
        previous = layer * is_fitted[:, None]
    angles = np.arctan2(scores[..., 1], scores[..., 0]).T
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1) * distances[..., None]
