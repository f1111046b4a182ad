"""The chart of each kind of result, for the report and for `lot.plot` alike."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr

from lotinterp import charts
from lotinterp.analysis.diversity import METRICS
from lotinterp.analysis.geometry import Geometry
from lotinterp.analysis.joined import LEAST_SHARE
from lotinterp.analysis.model_comparison import ModelComparison
from lotinterp.analysis.model_differences import TITLES
from lotinterp.analysis.rival_explanations import ControlResults
from lotinterp.analysis.settling import Settling
from lotinterp.charts.layer_curves import layer_curves
from lotinterp.charts.palette import (
    MUTED,
    OTHER,
    LanguageColours,
    Legend,
    language_name,
    script_colours,
    series_colours,
)
from lotinterp.control_groups import TEMPERATURE, control_kind, is_control
from lotinterp.scripts.unicode import NO_SCRIPT
from lotinterp.sets import MIXED_SET

_FLOOR = "noise floor"
_MOST_SCRIPTS, _MOST_LANGUAGES = 9, 12
_PROBE_CURVES = {
    "score": "probe",
    "within_language": "within languages",
    "language_baseline": "language alone",
    "baseline": "length alone",
    "control": "shuffled labels",
}


def metric_title(metric: str) -> str:
    name, direction, _ = METRICS[metric]
    return f"{name} ({'higher' if direction > 0 else 'lower'} is more diverse)" if direction else name


def distance_title(geo: Geometry) -> str:
    return f"Distance from {language_name(geo.anchor)}"


def _drawn_in_space(geo: Geometry) -> list[bool]:
    """English at another temperature is English, and would only hide the anchor."""
    return [control_kind(label) != TEMPERATURE or label == geo.anchor for label in geo.summary.index]


def distances(geo: Geometry, legend: Legend) -> charts.Chart:
    table = geo.summary[_drawn_in_space(geo)].drop(geo.anchor)
    return charts.intervals(table, "distance", distance_title(geo), legend, reference=0)


def map_points(geo: Geometry) -> pd.DataFrame:
    return (
        geo.map[_drawn_in_space(geo)]
        .to_dataset("axis")
        .to_dataframe()
        .reset_index()
        .rename(columns={"language": "name"})
    )


def maps(geo: Geometry, legend: Legend, layers: Collection[int]) -> charts.Chart:
    points = map_points(geo)
    return charts.side_by_side(
        [charts.radial_map(points[points["layer"] == layer], f"Layer {layer}", legend) for layer in layers]
    )


def distance_curves(geo: Geometry, legend: Legend) -> charts.Chart:
    curves = geo.distances[_drawn_in_space(geo)].drop_sel(language=geo.anchor).to_dataframe().reset_index()
    floor = geo.noise_floor.to_dataframe("distance").reset_index().assign(language=_FLOOR)
    rows = pd.concat([curves, floor], ignore_index=True)[["language", "layer", "distance"]].set_axis(
        ["name", "x", "y"], axis="columns"
    )
    return charts.lines(rows, "Layer", distance_title(geo), legend.plus({_FLOOR: MUTED}), _FLOOR)


def cosines(geo: Geometry, legend: Legend) -> charts.Chart:
    order = geo.summary["distance"].sort_values().index
    matrix = geo.cosines.mean("layer").to_pandas().loc[order, order]
    return charts.heatmap(matrix.rename(index=legend.name, columns=legend.name), "Cosine", 2)


def against(
    x: pd.Series, table: pd.DataFrame, column: str, titles: tuple[str, str], legend: Legend, *, small: bool = False
) -> charts.Chart:
    """A column and its interval against another value. The line leaves out the anchor, the mixed set and controls."""
    values = table.reindex(columns=[column, f"{column}_low", f"{column}_high"]).set_axis(
        ["y", "low", "high"], axis="columns"
    )
    points = values.assign(x=x).dropna(subset=["x", "y"]).rename_axis("name").reset_index()
    return charts.scatter(points, *titles, legend, ~points["name"].isin([legend.anchor, MIXED_SET]), small=small)


def main_parts(
    shares: pd.DataFrame, part: str, by: list[str], most: int, last: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """Each bar's `share` by `name`, with the rare values of `part` as one, and the names in the order of stacking."""
    peaks = shares.groupby(part)["share"].max().nlargest(most)
    names = shares[part].where(shares[part].isin(peaks.index[peaks >= LEAST_SHARE]), OTHER)
    rows = shares.assign(name=names).groupby([*by, "name"], sort=False)["share"].sum().reset_index()
    totals = rows.groupby("name")["share"].sum()
    return rows, sorted(totals.index, key=lambda name: (name in (OTHER, *last), -totals[name]))


def script_bars(shares: xr.DataArray) -> charts.Chart:
    """From (language, layer, script), or from (language, script)."""
    rows = shares.rename("share").to_dataframe().reset_index()
    rows, order = main_parts(rows, "script", list(map(str, shares.dims[:-1])), _MOST_SCRIPTS, NO_SCRIPT)
    names = rows["language"].map(language_name)
    if "layer" not in rows:
        return charts.stacked_rows(rows.assign(group=names), "Share of tokens", "Script", script_colours(order))
    return charts.stacked_shares(rows.assign(facet=names, x=rows["layer"]), "Layer", "Script", script_colours(order))


def language_parts(shares: pd.DataFrame, by: list[str], palette: LanguageColours) -> tuple[pd.DataFrame, Legend]:
    """Shares of `detected` languages with the rare ones as one, and their legend in the order of stacking."""
    rows, order = main_parts(shares, "detected", by, _MOST_LANGUAGES, ["unknown"])
    return rows, palette.of(order)


def composition(shares: pd.DataFrame, segment: str, palette: LanguageColours) -> charts.Chart:
    """From the columns group, detected and share."""
    rows, legend = language_parts(shares, ["group"], palette)
    return charts.stacked_rows(
        rows.assign(group=rows["group"].map(language_name)), f"Share of {segment} lines", "Language of the line", legend
    )


def probe_curves(scores: pd.DataFrame, title: str, *, small: bool = False) -> charts.Chart:
    names = {
        name: words
        for name, words in _PROBE_CURVES.items()
        if name in scores and not (small and name in ("baseline", "within_language"))
    }
    return layer_curves(scores, names, "Layer", title, small=small)


def model_similarity(comparison: ModelComparison) -> charts.Chart:
    names = {"cka": "CKA", "distance_r": "r of distances", "cka_shuffled": "CKA, shuffled"}
    percent = comparison.scores.set_axis((100 * comparison.scores.index).round())
    return layer_curves(percent, names, "Relative depth, %", "Similarity")


def overlaid_models(table: pd.DataFrame, names: tuple[str, str], legend: Legend) -> charts.Chart:
    """From `model_differences`: both models on one axis for each measure."""
    drawn = []
    for measure, own in table.groupby("measure", sort=False):
        sides = [
            own.filter(like=side).set_axis(["value", "value_low", "value_high"], axis="columns").assign(arm=name)
            for side, name in zip(("first", "second"), names, strict=True)
        ]
        rows, title = pd.concat(sides).reset_index(), TITLES.get(str(measure), str(measure))
        drawn.append(
            charts.grouped_intervals(rows, "language", "value", title, series_colours(names, names[0]), legend)
        )
    return charts.side_by_side(drawn)


def settling_curves(found: Settling, measure: str, legend: Legend, *, small: bool = False) -> charts.Chart:
    rows = found.curves.reset_index().assign(x=lambda rows: 100 * rows["cut_at"])
    title = "%" if small else {"agreement": "Same answer as at the end, %", "accuracy": "Accuracy, %"}[measure]
    return charts.language_lines(rows, "x", measure, "Thinking kept, %", title, legend, small=small)


def temperature_curve(
    found: ControlResults, x: pd.Series, column: str, titles: tuple[str, str], legend: Legend
) -> charts.Chart:
    """Languages beside the path that English takes as its temperature rises."""
    table = found.sets.assign(x=x).dropna(subset=["x", column])
    english = table[[label == found.anchor or control_kind(label) == TEMPERATURE for label in table.index]].sort_values(
        "x"
    )
    shown = table[[not is_control(label) or label in english.index for label in table.index]]
    values = shown[[column, f"{column}_low", f"{column}_high"]].set_axis(["y", "low", "high"], axis="columns")
    points = values.assign(x=shown["x"]).rename_axis("name").reset_index()
    return charts.scatter(
        points, *titles, legend, np.zeros(len(points), bool), path=english[["x"]].assign(y=english[column])
    )
