"""A run as one file: its joined table, or its mean activations."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from lotinterp.analysis.joined import joined_traces
from lotinterp.analysis.results import ArmResults, StoreResults
from lotinterp.errors import InputError, suggestion
from lotinterp.files import atomic, exists
from lotinterp.progress import counted, note
from lotinterp.report.tables import as_csv
from lotinterp.run.parts import write_part
from lotinterp.run.reading import RunLike, open_run
from lotinterp.run.view import RunView
from lotinterp.store.reader import Store
from lotinterp.traces.json_rows import as_json_lines, with_whole_numbers

_ROWS_AT_ONCE = 500


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    def cell(value: object) -> object:
        value = value.tolist() if isinstance(value, np.ndarray) else value
        return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict) else value

    nested = [name for name, column in table.items() if column.dtype == object]
    with atomic(path) as temporary, temporary.open("wb") as file:
        for number, rows in enumerate(_pieces(table)):
            file.write(as_csv(rows.assign(**{name: rows[name].map(cell) for name in nested}), not number).encode())


def _write_jsonl(path: Path, table: pd.DataFrame) -> None:
    table = with_whole_numbers(table)
    # pandas takes many times as long for an array as for a list.
    arrays = [
        name for name, column in table.items() if column.dtype == object and isinstance(column.iloc[0], np.ndarray)
    ]
    with atomic(path) as temporary, temporary.open("wb") as file:
        for rows in _pieces(table):
            lists = {
                name: rows[name].map(lambda own: own.tolist() if isinstance(own, np.ndarray) else own)
                for name in arrays
            }
            file.write(as_json_lines(rows.assign(**lists)).encode())


def _pieces(table: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (table.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(table), _ROWS_AT_ONCE))


def _write_npy(path: Path, store: Store) -> None:
    shape = (len(store), len(store.manifest.layers), store.manifest.hidden)
    array = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    for rows, means in store.mean_chunks():
        array[rows] = means
    array.flush()


def _write_npz(path: Path, store: Store) -> None:
    ids = np.array(store.traces["trace_id"].tolist())
    with path.open("wb") as file:
        np.savez(file, means=store.means().to_numpy(), trace_id=ids, layer=store.manifest.layers)


def _write_safetensors(path: Path, store: Store) -> None:
    from safetensors.numpy import save_file

    tensors = {"means": store.means().to_numpy(), "layer": np.array(store.manifest.layers)}
    save_file(tensors, path, {"trace_id": json.dumps(store.traces["trace_id"].tolist()), "model": store.manifest.model})


_TABLES: dict[str, Callable[[Path, pd.DataFrame], None]] = {
    ".parquet": write_part,
    ".csv": _write_csv,
    ".jsonl": _write_jsonl,
}
_ARRAYS = {".npz": _write_npz, ".npy": _write_npy, ".safetensors": _write_safetensors}


def export_run(run: RunLike, to: str | Path, *, store: str | None = None, overwrite: bool = False) -> Path:
    """Write a run's joined table or its mean activations to one file, and return the path.

    Args:
        run: A run, or a view such as `run.select(model=..., site="mlp")`.
        to: A .parquet, .csv or .jsonl file for the table, or a .npz, .npy or .safetensors file for the means.
        store: The folder name of the store to use, as another way to choose among several.
        overwrite: Replace the file if it exists.
    """
    path = Path(to)
    kind = path.suffix.lower()
    if kind not in _TABLES | _ARRAYS:
        raise InputError(f"{path}: cannot export to a file of this kind. {suggestion(kind, _TABLES | _ARRAYS)}")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    if exists(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")
    if kind in _TABLES:
        _TABLES[kind](path, joined_table(run, store))
        return path
    opened = open_run(run).require_traces()
    chosen = opened.one_of(_named(opened, opened.stores, store))
    if not len(chosen):
        raise InputError(f"{opened.path} holds no activations: all its traces were skipped.")
    with atomic(path) as temporary:
        _ARRAYS[kind](temporary, chosen)
    if missing := len(opened.traces) - len(chosen):
        note(f"Left out: {counted(missing, 'trace')} without activations in {chosen.name}.")
    return path


def joined_table(run: RunLike, store: str | None = None) -> pd.DataFrame:
    """A row for each trace of a run: its texts, its own columns, its scores and every measure of it.

    Args:
        run: A run, or a view such as `run.select(model=..., site="mlp")`.
        store: The folder name of the store to use, as another way to choose among several.
    """
    opened, tables = open_run(run).require_traces(), []
    wanted = _named(opened, [own for arm in opened.arms for own in arm.stores], store)
    for arm in map(ArmResults, opened.arms):
        stores = [own for own in arm.view.stores if own in wanted]
        measures = joined_traces(arm, StoreResults(arm, opened.one_of(stores)) if stores else None)
        traces = arm.traces
        repeated = [name for name in measures if name in traces and measures[name].equals(traces[name])]
        measures = measures.drop(columns=repeated)
        tables.append(traces.rename(columns={name: f"{name}_given" for name in measures}).join(measures))
    # The means follow the order of the run's traces, in which its models and conditions may alternate.
    return pd.concat(tables).set_index("trace_id").loc[opened.traces["trace_id"]].reset_index()


def _named(run: RunView, stores: list[Store], name: str | None) -> list[Store]:
    names = dict.fromkeys(store.name for store in stores)
    if name is not None and name not in names:
        raise InputError(f"{run.path} has no store {name!r}. {suggestion(name, names) if names else 'It has none.'}")
    return [store for store in stores if name in (None, store.name)]
