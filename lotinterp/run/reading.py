"""Opening a run, its store or a file of traces, from whatever a caller gives."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp.compaction import read_despite_compaction
from lotinterp.damage import OnDamage, refuse
from lotinterp.errors import InputError
from lotinterp.files import listed
from lotinterp.progress import note
from lotinterp.readers.folders import tables_in
from lotinterp.readers.hub_datasets import is_dataset
from lotinterp.readers.trace_files import TraceFile, read_trace_file
from lotinterp.run.captures import store_for, traces_of
from lotinterp.run.folder import RunFolder
from lotinterp.run.requests import CaptureRequest
from lotinterp.run.view import RunView
from lotinterp.settings import CaptureSettings
from lotinterp.settings.signatures import takes_settings
from lotinterp.store.manifest import Manifest
from lotinterp.store.reader import Store

type RunLike = RunView | str | Path
type TracesLike = pd.DataFrame | RunView | str | Path
type StoreLike = Store | RunView | str | Path


def open_run(path: RunLike) -> RunView:
    """Open a run for reading. It loads no model, imports none of the user's code and writes nothing.

    Args:
        path: The run's folder.
    """
    return path if isinstance(path, RunView) else reopen(path)


def reopen(run: RunLike, on_damage: OnDamage = refuse) -> RunView:
    """The run as it is on disk now, with a view's selection. A command that writes starts from this."""
    if not isinstance(run, RunView | str | Path):
        raise InputError(f"A run is its folder or the result of lot.open_run, not {type(run).__name__}.")
    if isinstance(run, RunView):
        return run.on(RunFolder.open(run.path, on_damage))
    return RunView(RunFolder.open(run, on_damage))


def path_of(run: RunLike) -> Path:
    return run.path if isinstance(run, RunView) else Path(run)


def run_of(store: Path) -> RunView | None:
    """The run that holds a store's folder, if one does."""
    folder = store.parents[1] if len(store.parents) > 1 and store.parent.name == "activations" else None
    folder = folder or store.resolve().parent.parent
    return open_run(folder) if RunFolder.exists(folder) else None


@takes_settings(CaptureSettings, inherited=True)
def open_store(path: RunLike, model: str | None = None, condition: str | None = None, **capture: Any) -> Store:
    """Open a run's activations, for the traces that count. Arrays are read only when they are used.

    Where the run has several stores, the model's name or any capture setting chooses one, as in `site="mlp"`.

    Args:
        path: A run, a view of one, or a store's own folder.
        model: The model's name.
        condition: Only this condition's traces.
    """
    return store_and_run(path, model=model, condition=condition, **capture)[0]


def store_and_run(source: StoreLike, needs: str | None = None, **selection: Any) -> tuple[Store, RunView | None]:
    """Activations, and the run whose settings an analysis of them follows. A ready Store follows none."""
    if isinstance(source, Store):
        return source, None
    if not isinstance(source, RunView | str | Path):
        raise InputError(f"Activations are a store, a run, or the path of either, not {type(source).__name__}.")
    if isinstance(source, RunView) or not Manifest.exists(Path(source)):
        run = open_run(source).select(**selection)
        return run.store(needs), run
    folder = Path(source)
    if (holder := run_of(folder)) is None:
        _, store = read_despite_compaction(lambda: listed(folder, "*.h5"), lambda _: Store.open([folder]))
        return store.latest(), None
    run, described = holder.select(**selection), Manifest.read(folder).model_dump()
    # A store that is set aside can still be opened, for those of the traces in force that it has.
    unrequested = CaptureRequest.model_validate(described | {"name": folder.resolve().name, "traces": "given"})
    request = next((own for own in run.folder.requests.captures if own.name == unrequested.name), unrequested)
    view = store_for(run.folder, request, traces_of(request, run.traces))
    assert view is not None
    return replace(view, path=folder), run


def as_store(source: StoreLike, needs: str | None = None) -> Store:
    return store_and_run(source, needs)[0]


def traces_and_run(source: TracesLike) -> tuple[pd.DataFrame, RunView | None]:
    """A table of traces, and the run whose settings an analysis of it follows. A table or a file follows none."""
    if isinstance(source, pd.DataFrame):
        return source, None
    if not isinstance(source, RunView | str | Path):
        raise InputError(f"Traces are a table, a run, or the path of either, not {type(source).__name__}.")
    if not _is_run(source):
        return read_traces(source), None
    run = open_run(source).require_traces()
    return run.traces, run


def read_traces(
    path: RunLike, *, columns: Mapping[str, str] | None = None, values: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """One row for each trace of a run or a file. A run's traces carry their scores as columns.

    Args:
        path: A run, a view of one, or a file of traces.
        columns: For a file, our names of columns to the file's.
        values: For a file, a value for every row of these columns.
    """
    found = read_run_or_file(path, columns, values)
    for what, count in found.remarks.items():
        note(f"{path}: {what}: {count:,}.")
    return found.traces


def trace_files(source: RunLike) -> list[RunLike]:
    """The source itself or, for a plain folder, its tables."""
    if isinstance(source, RunView):
        return [source]
    path = Path(source)
    return [path] if not path.is_dir() or is_dataset(path) or RunFolder.exists(path) else [*tables_in(path)] or [path]


def _is_run(source: RunLike) -> bool:
    return isinstance(source, RunView) or (Path(source).is_dir() and not is_dataset(Path(source)))


def read_run_or_file(source: RunLike, columns: Mapping[str, str] | None, values: Mapping[str, str] | None) -> TraceFile:
    if not _is_run(source):
        return read_trace_file(path_of(source), columns, values)
    run = open_run(source)
    if columns or values:
        raise InputError(f"{run.path} is a run, whose columns are settled. Export it to a file to map or set them.")
    return TraceFile(run.require_traces().traces.copy(deep=False), "run")
