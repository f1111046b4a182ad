"""One model less another in the same language, on the questions that both have: a fine-tune against its base."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from lotinterp import languages
from lotinterp.analysis.accuracy import is_right
from lotinterp.analysis.bootstrap import mean_intervals, named
from lotinterp.analysis.centroids import jackknifed
from lotinterp.analysis.diversity import METRICS
from lotinterp.analysis.geometry import Geometry, geometry
from lotinterp.analysis.latent_languages import second_half
from lotinterp.analysis.outcomes import outcome_values
from lotinterp.analysis.results import Absent, ArmResults, StoreResults
from lotinterp.errors import InputError
from lotinterp.run.reading import RunLike, open_run
from lotinterp.sets import set_labels
from lotinterp.traces import without_spares

# A model's traces, and the store in which it reads them.
Side = tuple[ArmResults, StoreResults | None]
TITLES = {
    "distance": "Distance from the anchor",
    "lens_latin": "Latin script in the lens, %",
    "latent_english": "English inside, %",
    "english_lines": "Lines in English, %",
    "trace_entropy": "Entropy of a trace's languages",
    "accuracy": "Accuracy, %",
} | {name: metric.name for name, metric in METRICS.items()}


def model_differences(first: RunLike, second: RunLike) -> pd.DataFrame:
    """For each measure and language: both models' values and the second less the first, with 95 % intervals.

    The measures are those that both have, of distance, the lens, mixing, accuracy, diversity and your own scores.
    Each language is compared with itself, paired over the questions that both models have in it.

    Args:
        first: A run or a view of one model, such as `run.select(model="base")`.
        second: The same for the other model.
    """
    arms = [ArmResults(open_run(source).without_controls()) for source in (first, second)]
    ours, theirs = ((arm, StoreResults(arm, arm.view.store("lens")) if arm.view.stores else None) for arm in arms)
    table, names = differences(ours, theirs), [arm.view.selection_name for arm in arms]
    table.attrs["models"] = tuple(names) if len(set(names)) == 2 else ("first", "second")
    return table


def differences(first: Side, second: Side) -> pd.DataFrame:
    ours, theirs = dict(_by_question(*first)), dict(_by_question(*second))
    tables = {name: _paired(values, theirs[name]) for name, values in ours.items() if name in theirs}
    if first[1] and second[1]:
        with suppress(InputError):
            tables = {"distance": _paired_distances(first[1], second[1])} | tables
    if not (tables := {name: table for name, table in tables.items() if len(table)}):
        raise Absent("The models have no measure of the same language on the same questions.")
    return pd.concat(tables, names=["measure", "language"])


def _by_question(arm: ArmResults, stored: StoreResults | None) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each measure, with a row for each question and a column for each language."""

    def means(values: pd.Series, traces: pd.DataFrame) -> pd.DataFrame:
        keys = [traces["question_id"], set_labels(traces, arm.language_column)]
        return pd.Series(values.to_numpy("float64"), traces.index).groupby(keys, sort=False).mean().unstack()

    if stored and (store := stored.store).manifest.settings["lens"]:
        counts = store.script_counts().load()
        latin = counts.reindex(script=["Latin"], fill_value=0).sum(["script", "layer"]) / counts.sum(
            ["script", "layer"]
        )
        yield "lens_latin", means(100 * latin.to_series(), store.traces)
        with suppress(Absent):
            english = stored.language_lens.english_by_trace(second_half(stored.latent, store))
            yield "latent_english", means(100 * english, store.traces)
    with suppress(Absent):
        mixing = arm.mixing(arm.language_column).per_trace()
        yield "english_lines", means(100 * mixing["english"].where(mixing["used"]), arm.traces)
        yield "trace_entropy", means(mixing["trace_entropy"].where(mixing["used"]), arm.traces)
    with suppress(Absent):
        checked = without_spares(arm.checked)
        yield "accuracy", means(100 * is_right(checked["verdict"]), checked)
    with suppress(Absent):
        yield from arm.question_scores.items()
    traces = without_spares(arm.traces)
    yield from ((name, means(outcome_values(traces, name), traces)) for name in arm.own_outcomes if name not in TITLES)


def _paired(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    # Rounding errors are no difference.
    first, second = first.round(9), second.round(9)
    spelt = {languages.spelling(str(label)): label for label in first}
    first, second = first.align(
        second.rename(columns=lambda label: spelt.get(languages.spelling(str(label)), label)), "inner"
    )
    difference = (second - first).dropna(axis="columns", how="all")
    sides = {"first": first, "second": second, "difference": difference}
    tables = [
        named(mean_intervals(own[difference.columns].where(difference.notna())), name) for name, own in sides.items()
    ]
    return pd.concat(tables, axis="columns").assign(questions=difference.count())


def _paired_distances(first: StoreResults, second: StoreResults) -> pd.DataFrame:
    """On the same cells of a question and a language, in the same order, both have the same folds."""
    cells = [
        pd.MultiIndex.from_arrays(
            [set_labels(own.store.traces, own.by).map(languages.spelling), own.store.traces["question_id"]]
        )
        for own in (first, second)
    ]
    if (shared := cells[0].intersection(cells[1])).empty:
        return pd.DataFrame()

    def on_shared(stored: StoreResults, own: pd.MultiIndex) -> Geometry:
        places = pd.Series(shared.get_indexer(own))
        rows = places[places >= 0].sort_values(kind="stable").index
        settings = stored.arm.analysis.model_dump(include={"weighting", "first_sample"})
        return geometry(stored.store.select(rows), stored.by, first.geometry.anchor, **settings)

    ours, theirs = map(on_shared, (first, second), cells, strict=True)
    value = theirs.summary["distance"].to_numpy() - ours.summary["distance"].to_numpy()
    # Each model has its own bias, so the difference is that of the unbiased distances.
    bounds = jackknifed(value, theirs.jackknife.to_numpy() - ours.jackknife.to_numpy())
    table = pd.DataFrame(bounds.T, ours.summary.index, ["difference", "difference_low", "difference_high"])
    sides = {
        f"{name}{end}": geo.summary[f"distance{end}"].to_numpy()
        for name, geo in (("first", ours), ("second", theirs))
        for end in ("", "_low", "_high")
    }
    questions = shared.get_level_values(0).value_counts().reindex(table.index.map(languages.spelling)).to_numpy()
    return pd.DataFrame(sides, table.index).join(table).assign(questions=questions).drop(ours.anchor)
