"""The activation stores of a run."""

import glob
from pathlib import Path

import pandas as pd

from lotinterp.errors import InputError
from lotinterp.run.folder import Run
from lotinterp.run.stored_traces import load_traces
from lotinterp.store.manifest import Manifest
from lotinterp.store.reader import Store

SHARD_FILES = "activations/*/*.h5"


def store_folders(run: Run) -> list[Path]:
    return sorted(path for path in (run.path / "activations").glob("*") if Manifest.exists(path))


def store_in(run: Run, folder: Path) -> Store:
    shards = f"activations/{glob.escape(folder.name)}/*.h5"
    return run.read_once(shards, lambda: Store.open(folder, run.on_damage))


def stores_of(run: Run, traces: pd.DataFrame) -> list[Store]:
    """Views of the stores that dealt with any of these traces, less those that another one has in full."""
    views = [view for path in store_folders(run) if (view := store_in(run, path).of(traces)).trace_ids()]

    def contains(store: Store, other: Store) -> bool:
        covers = store.manifest.covers(other.manifest.model_identity, other.manifest.settings)
        return store is not other and covers and store.trace_ids() >= other.trace_ids()

    return [view for view in views if not any(contains(other, view) for other in views)]


def run_of(store: Store) -> Run | None:
    folder = store.path.resolve().parents[1]
    return Run.open(folder) if Run.exists(folder) else None


def as_store(source: Store | str | Path) -> Store:
    if not isinstance(source, Store | str | Path):
        raise InputError(f"Activations are a store, or the path of a store or a run, not {type(source).__name__}.")
    return source if isinstance(source, Store) else open_store(source)


def open_store(path: str | Path) -> Store:
    """Open a store, or the store of a run. Arrays are read only when they are used."""
    if Manifest.exists(Path(path)):
        return Store.open(Path(path))
    run = Run.open(path)
    stores = stores_of(run, load_traces(run)[0])
    if not stores:
        raise InputError(f"{path} holds no activations. Capture them with: lotinterp dump {path} --model MODEL")
    if len(stores) > 1:
        names = "".join(f"\n  {store.path}" for store in stores)
        raise InputError(f"{path} holds {len(stores)} stores. Open one of them:{names}")
    return stores[0]
