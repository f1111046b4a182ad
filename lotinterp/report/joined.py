"""Everything that is known of each trace and of each language, in one tidy table each."""

from contextlib import suppress

import pandas as pd
import xarray as xr

from lotinterp.analysis.accuracy import accuracy
from lotinterp.analysis.geometry import trace_distances
from lotinterp.analysis.lens import early, lens_shares, text_shares
from lotinterp.report.content import Absent
from lotinterp.report.shares import LEAST_SHARE
from lotinterp.report.subject import Captured, Subject
from lotinterp.run.scores import SCORE_COLUMN
from lotinterp.scripts.unicode import NO_SCRIPT

_LABELS = ["trace_id", "question_id", "sample", "thinking_language", "input_language", "finish"]
_OPTIONAL = ["difficulty", "subject", "supercategory", SCORE_COLUMN["distinct"], "quality", "thinking_detected"]


def _script_columns(shares: xr.DataArray, prefix: str) -> pd.DataFrame:
    table = shares.to_pandas()
    return table.loc[:, table.max() >= LEAST_SHARE].add_prefix(prefix).rename_axis(columns=None)


def joined_traces(subject: Subject, captured: Captured | None) -> pd.DataFrame:
    """A row for each trace: its labels, length, mixing and verdict, its distance to the anchor and its lens shares."""
    traces = subject.arm.traces
    table = traces[[*_LABELS, *(name for name in _OPTIONAL if name in traces)]].set_index("trace_id")
    table["thinking_characters"] = traces["thinking"].str.len().to_numpy()
    with suppress(Absent):
        table = table.join(subject.checked.set_index("trace_id")[["extracted", "verdict"]])
    with suppress(Absent):
        table = table.join(subject.mixing(subject.language_column).per_trace().drop(columns="used"))
    if captured:
        store = captured.store
        table = table.join(store.traces.set_index("trace_id")["tokens"].astype("Int64"))
        with suppress(Absent):
            table = table.join(trace_distances(store, captured.geometry).mean("layer").to_series())
        if store.manifest.settings["lens"]:
            counts, text = store.script_counts().load(), store.text_script_counts().load()
            lens = counts.sum("layer") / counts.sum(["layer", "script"])
            table = table.join([_script_columns(lens, "lens_"), _script_columns(text / text.sum("script"), "text_")])
    return table.rename_axis("trace_id").reset_index()


def internal_measures(captured: Captured) -> dict[str, xr.DataArray]:
    """What the activations say of each language: (language, layer)."""
    measures = {"distance": captured.geometry.distances}
    if captured.store.manifest.settings["lens"]:
        shares = lens_shares(captured.store, captured.by)
        favourite = shares.drop_sel(script=NO_SCRIPT).mean(["language", "layer"]).idxmax("script").item()
        measures[f"{favourite} in the lens"] = shares.sel(script=favourite, drop=True)
    return measures


def outcomes(subject: Subject) -> pd.DataFrame:
    """What came of each language: its diversity metrics and its accuracy."""
    tables = []
    with suppress(Absent):
        if subject.language_column == "thinking_language":
            tables.append(subject.diversity[list(subject.question_scores)])
    with suppress(Absent):
        tables.append(accuracy(subject.checked, subject.language_column)[["accuracy"]])
    return pd.concat(tables, axis="columns").dropna(axis="columns", how="all") if tables else pd.DataFrame()


def joined_languages(captured: Captured) -> pd.DataFrame:
    """A row for each language of one model and condition, with the same measures and its outcomes."""
    store, table = captured.store, captured.geometry.summary
    if store.manifest.settings["lens"]:
        lens = lens_shares(store, captured.by)
        table = table.join(_script_columns(lens.mean("layer"), "lens_"))
        if (first := early(lens, store)).size:
            table = table.join(_script_columns(first.mean("layer"), "early_lens_"))
        table = table.join(_script_columns(text_shares(store, captured.by), "text_"))
    with suppress(Absent):
        table = table.join(captured.subject.mixing_by_language[["entropy", "trace_entropy", "english", "unknown"]])
    return table.join(outcomes(captured.subject)).rename_axis("language").reset_index()
