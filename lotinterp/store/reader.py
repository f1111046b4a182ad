"""Reading a store. Opening it reads the traces' metadata; arrays are read when, and as far as, they are used."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lotinterp.damage import Damaged, OnDamage, intact, refuse
from lotinterp.errors import InputError, suggestion
from lotinterp.files import listed
from lotinterp.store.inputs import CAPTURE_COLUMNS, format_2_hashes, input_hashes
from lotinterp.store.manifest import PLAIN, Manifest, drops_loops
from lotinterp.store.shards import Shard, open_shard
from lotinterp.traces import LOOP, among, in_control_group, text_column

if TYPE_CHECKING:
    import xarray as xr

_SKIPPED_COLUMNS = ["trace_id", "reason"]


def _rows(path: Path, with_texts: bool) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    with open_shard(path) as shard:
        return shard.rows(with_texts=with_texts)


def _check(path: Path) -> None:
    with open_shard(path) as shard:
        shard.check()


@dataclass(frozen=True, eq=False, repr=False)
class Store:
    """Activations on disk.

    `traces` is in the order of every array. `skipped` lists the traces that have no activations, with the
    `reason`.
    """

    path: Path
    manifest: Manifest
    traces: pd.DataFrame
    skipped: pd.DataFrame
    _shards: list[Path]
    # For each trace: its shard, and its row there.
    _places: NDArray[np.int64]
    # What tables call it. The activations may come from the folder of another store that has more arrays.
    name: str
    # The dataset that `means` reads.
    _means: str = "means"

    @classmethod
    def open(cls, folders: Sequence[Path], on_damage: OnDamage = refuse, *, for_a_run: bool = False) -> Store:
        """Every row in these folders' shards, whether or not its trace still counts, under the first's manifest.

        A run has the traces' own columns itself, so they are not read for it.
        """
        manifest, shards = Manifest.read(folders[0]), []
        rows: dict[tuple[str, str | None], tuple[dict[str, Any], int, int]] = {}
        skipped: list[dict[str, Any]] = []
        paths = [path for folder in folders for path in listed(folder, "*.h5")]
        for number, (shard, (stored, left_out)) in enumerate(
            intact(paths, partial(_rows, with_texts=not for_a_run), on_damage)
        ):
            shards.append(shard)
            skipped += left_out
            for position, row in enumerate(stored):
                rows.setdefault((row["trace_id"], row.setdefault("input_hash", None)), (row, number, position))
        ordered = sorted(rows.values(), key=lambda item: item[0].pop("source_row"))
        traces = pd.DataFrame([row for row, *_ in ordered], columns=None if rows else ["trace_id", "input_hash"])
        places = np.array([place for _, *place in ordered], dtype=np.int64).reshape(-1, 2)
        reasons = pd.DataFrame(skipped, columns=[*_SKIPPED_COLUMNS, "input_hash"]).drop_duplicates()
        return cls(folders[0], manifest, traces, reasons, shards, places, folders[0].name)

    def __len__(self) -> int:
        return len(self.traces)

    def __repr__(self) -> str:
        shape = f"{len(self)} traces, {len(self.manifest.layers)} layers of {self.manifest.hidden}"
        return f"<Store of {self.manifest.model}: {shape}, {len(self.skipped)} skipped, at {self.path}>"

    def trace_ids(self) -> set[str]:
        """The traces that capture has dealt with, stored or skipped."""
        return {*self.traces["trace_id"], *self.skipped["trace_id"]}

    def select(self, keep: Any) -> Store:
        """A view of the traces at these positions, or where this mask is true."""
        rows = np.arange(len(self))[np.asarray(keep)]
        return replace(self, traces=self.traces.iloc[rows].reset_index(drop=True), _places=self._places[rows])

    def without_controls(self, unless_by: str | Sequence[str] = ()) -> Store:
        """A view without placebos and the temperature control, unless it is to be grouped by `thinking_language`."""
        marked = in_control_group(self.traces, unless_by)
        return self.select(~marked) if marked.any() else self

    def of(self, traces: pd.DataFrame) -> Store:
        """A view of those of these traces that are stored, in their order and with their columns."""
        rows = pd.Index(self.traces["trace_id"]).get_indexer(traces["trace_id"])
        return self._view(traces, rows, self.skipped[among(self.skipped["trace_id"], traces["trace_id"])])

    def matching(self, traces: pd.DataFrame) -> Store:
        """Like `of`, but by what the model reads of a trace, so that a changed id or label loses no activations."""
        hashes = input_hashes(traces)
        rows = hashes.map(self._rows_by_hash)
        if self.traces["input_hash"].isna().any():
            rows = rows.fillna(format_2_hashes(traces).map(self._rows_by_hash))
        # It counts as skipped also in a store that has it.
        rows = rows.mask(
            is_loop := (text_column(traces, "finish") == LOOP) & drops_loops(self.manifest.settings["span"])
        )
        reasons = (
            self.skipped["reason"]
            .groupby(self.skipped["input_hash"].astype(object).fillna(self.skipped["trace_id"]))
            .first()
        )
        reason = hashes.map(reasons).astype(object).fillna(traces["trace_id"].map(reasons)).astype("str")
        reason = reason.mask(is_loop, LOOP)
        skipped = traces[["trace_id"]].assign(reason=reason)[reason.notna() & rows.isna()]
        view = self._view(traces, rows.fillna(-1).to_numpy(np.int64), skipped)
        return replace(view, traces=view.traces.assign(input_hash=hashes[rows.notna()].to_numpy()))

    def latest(self) -> Store:
        """One row for each trace_id, for a store that has no run to say which traces count."""
        newest = self.select(~self.traces["trace_id"].duplicated(keep="last"))
        return replace(newest, skipped=self.skipped[_SKIPPED_COLUMNS].drop_duplicates("trace_id"))

    @cached_property
    def _rows_by_hash(self) -> pd.Series:
        hashes = self.traces["input_hash"].astype("str")
        if (old := hashes.isna()).any():
            hashes = hashes.fillna(format_2_hashes(self.traces[old]))
        # Where two writers captured one input, the shard whose name sorts first counts.
        rows = pd.Series(np.arange(len(self)), hashes).iloc[np.lexsort(self._places.T[::-1])]
        return rows[~rows.index.duplicated()]

    def _view(self, traces: pd.DataFrame, rows: NDArray[np.int64], skipped: pd.DataFrame) -> Store:
        view = self.select(rows[rows >= 0])
        captured = view.traces.reindex(columns=CAPTURE_COLUMNS)
        return replace(
            view,
            traces=traces[rows >= 0].reset_index(drop=True).assign(**captured),
            skipped=skipped[_SKIPPED_COLUMNS].reset_index(drop=True),
        )

    def checked(self, on_damage: OnDamage) -> Store:
        """A view of the traces whose shards have no damage, which takes reading all but their token states."""
        used = {self._shards[number]: number for number in np.unique(self._places[:, 0])}
        return self.select(np.isin(self._places[:, 0], [used[path] for path, _ in intact(used, _check, on_damage)]))

    def means(self) -> "xr.DataArray":
        """The mean state over each trace's span: (trace, layer, hidden)."""
        return self._array(self._means, np.float32, layer=self.manifest.layers, hidden=range(self.manifest.hidden))

    def layer_means(self, layer: int) -> NDArray[np.float32]:
        """One layer of `means`, in memory: (trace, hidden)."""
        place = self.manifest.layers.index(*self.stored_layers([layer]))
        out = np.empty((len(self), 1, self.manifest.hidden), np.float32)
        return self._read(self._means, np.arange(len(self)), slice(place, place + 1), out)[:, 0]

    def part(self, number: int) -> Store:
        """A view whose means are those of one of the span's equal `parts`, counted from 0."""
        self.require("parts")
        if number not in range(-(parts := self.manifest.setting("parts")), parts):
            raise InputError(f"{self.path} has the parts 0 to {parts - 1}, and no part {number!r}.")
        # The other arrays are of the whole span.
        settings = self.manifest.settings | {"lens": False, "token_states": False, "neurons": False}
        manifest = self.manifest.model_copy(update={"settings": settings | {"part": number % parts}})
        return replace(self, manifest=manifest, _means=f"part_means/{number % parts}")

    def stored_layers(self, layers: Sequence[int]) -> list[int]:
        """These layers or, without any, all. A negative one counts from the model's last."""
        chosen = [layer + self.manifest.model_layers if layer < 0 else layer for layer in layers]
        if absent := [given for given, layer in zip(layers, chosen, strict=True) if layer not in self.manifest.layers]:
            raise InputError(f"{self.path} has no layer {min(absent)}. It has {self.manifest.layers}.")
        return list(dict.fromkeys(chosen or self.manifest.layers))

    def states_at(self, layer: int, rows: NDArray[np.int64], offsets: NDArray[np.int64]) -> NDArray[np.float32]:
        """One layer's states of some tokens, each given by its trace's row and its offset in the span."""
        self.require("token_states")
        (layer,) = self.stored_layers([layer])
        out = np.empty((len(rows), self.manifest.hidden), np.float32)
        shards, positions = self._places[rows].T
        for shard in np.unique(shards):
            with open_shard(self._shards[shard]) as file:
                starts = file.read("state_offsets")
                for position in np.unique(positions[shards == shard]):
                    own = np.flatnonzero((shards == shard) & (positions == position))
                    wanted = starts[position] + offsets[own]
                    states = file.read(f"states/{layer}", (slice(wanted.min(), wanted.max() + 1),))
                    out[own] = states[wanted - wanted.min()]
        return out

    def script_counts(self) -> "xr.DataArray":
        """At how many of the span's positions a layer's top token has each script: (trace, layer, script)."""
        self.require("lens")
        return self._array("script_counts", np.int32, layer=self.manifest.layers, script=self.manifest.scripts)

    def text_script_counts(self) -> "xr.DataArray":
        """How many of the span's own tokens have each script: (trace, script)."""
        self.require("lens")
        return self._array("text_script_counts", np.int32, script=self.manifest.scripts)

    @cached_property
    def has_lens_tokens(self) -> bool:
        """Stores that lotinterp 0.1.0 wrote have the lens's scripts alone."""
        shards = (shard for shard, _, _ in self._opened(np.arange(len(self))))
        return self.manifest.settings["lens"] and all(shard.has("lens_offsets") for shard in shards)

    def lens_offsets(self) -> "xr.DataArray":
        """Where in each span the top tokens are kept, padded with -1: (trace, position)."""
        return self._array("lens_offsets", np.int32, position=self._lens_positions())

    def lens_tokens(self, reading: str = PLAIN) -> "xr.DataArray":
        """The id of each layer's top token at those offsets, padded with -1: (trace, layer, position)."""
        positions = self._lens_positions()
        if reading not in (known := self.manifest.readings):
            raise InputError(f"{self.path} has no reading {reading!r}. {suggestion(reading, known)}")
        return self._array(f"lens_tokens/{known[reading]}", np.int32, layer=self.manifest.layers, position=positions)

    def _lens_positions(self) -> range:
        self.require("lens")
        if not self.has_lens_tokens:
            raise InputError(f"{self.path} keeps no top tokens. Dump again with --lens --lens-positions 64.")
        return range(
            next((shard.read("lens_offsets").shape[1] for shard, _, _ in self._opened(np.arange(len(self)))), 0)
        )

    def companion(self, name: str) -> Path:
        """A file that is kept beside the shards."""
        paths = [folder / name for folder in dict.fromkeys([self.path, *(shard.parent for shard in self._shards)])]
        if (found := next(filter(Path.exists, paths), None)) is None:
            raise Damaged(paths[0], "it is missing", "Delete the store's folder, and dump again.")
        return found

    def token_states(self, trace: int | str, layers: Sequence[int] | None = None) -> "xr.DataArray":
        """The states of one trace, given by position or by trace_id: (token, layer, hidden)."""
        import xarray as xr

        self.require("token_states")
        row = pd.Index(self.traces["trace_id"]).get_loc(trace) if isinstance(trace, str) else trace
        shard, position = self._places[row]
        layers = self.stored_layers([] if layers is None else list(layers))
        with open_shard(self._shards[shard]) as file:
            start, end = file.read("state_offsets")[position : position + 2]
            states = np.stack([file.read(f"states/{layer}", (slice(start, end),)) for layer in layers], axis=1)
        info = self.traces.iloc[row]
        positions = np.arange(info["span_start"], info["span_end"])
        coords = {"token": positions, "token_id": ("token", info["token_ids"][positions]), "layer": layers}
        return xr.DataArray(states, coords, ("token", "layer", "hidden"), name="states")

    def mean_chunks(self, name: str | None = None) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float32]]]:
        """All means, or another dataset, a shard at a time and in the disk's order: (positions in `traces`, values)."""
        chunks = (
            (rows, positions, shard.mapped(name or self._means))
            for shard, rows, positions in self._opened(np.arange(len(self)))
        )
        # The next shard is read and checked while the caller works on this one.
        with ThreadPoolExecutor(1) as thread:
            ahead = thread.submit(next, chunks, None)
            while chunk := ahead.result():
                ahead, (rows, positions, means) = thread.submit(next, chunks, None), chunk
                yield rows, means if len(positions) == len(means) == len(set(positions)) else means[positions]

    def _opened(self, rows: NDArray[np.int64]) -> Iterator[tuple[Shard, NDArray[np.int64], NDArray[np.int64]]]:
        """Like `_by_shard`, with each shard open. Rows whose shard was joined with others meanwhile are found again."""
        moved = []
        for number, targets, positions in self._by_shard(rows):
            with ExitStack() as stack:
                try:
                    shard = stack.enter_context(open_shard(self._shards[number]))
                except FileNotFoundError:
                    moved.append(targets)
                    continue
                yield shard, targets, positions
        if moved:
            targets, folders = np.concatenate(moved), list(dict.fromkeys(shard.parent for shard in self._shards))
            now = Store.open(folders, for_a_run=True)
            found = self.traces["input_hash"].iloc[rows[targets]].map(now._rows_by_hash)
            if found.isna().any():
                raise InputError(f"A shard of {self.path} was deleted after it was opened. Repeat the dump.")
            yield from (
                (shard, targets[own], positions) for shard, own, positions in now._opened(found.to_numpy(np.int64))
            )

    def _by_shard(self, rows: NDArray[np.int64]) -> Iterator[tuple[int, NDArray[np.int64], NDArray[np.int64]]]:
        """For each shard that holds some of these traces: their places in `rows`, and in the shard, ascending."""
        places = self._places[rows]
        order = np.lexsort(places.T[::-1])
        shards, starts = np.unique(places[order, 0], return_index=True)
        for shard, targets in zip(shards, np.split(order, starts[1:]), strict=False):
            yield shard, targets, places[targets, 1]

    def require(self, setting: str) -> None:
        if "part" in self.manifest.settings and not self.manifest.setting(setting):
            raise InputError(
                "A part has only its means. For the language lens of a part, pass within= on the whole store."
            )
        if not self.manifest.setting(setting):
            flag = "--" + setting.replace("_", "-")
            raise InputError(f"{self.path} was captured without it. Dump again with {flag}, or {setting}= in Python.")

    def _read(self, name: str, rows: NDArray[np.int64], second: Any, out: NDArray[Any]) -> NDArray[Any]:
        """Fill `out` with these traces' rows, sliced along the second axis."""
        for shard, targets, positions in self._opened(rows):
            block = slice(positions[0], positions[-1] + 1)
            if out.ndim == 2:
                out[targets] = shard.read(name, (block,))[positions - positions[0], second]
            elif (np.diff(positions) == 1).all() and (np.diff(targets) == 1).all():
                shard.read(name, (block, second), out[targets[0] : targets[-1] + 1])
            else:
                out[targets] = shard.read(name, (block, second))[positions - positions[0]]
        return out

    def _array(self, name: str, dtype: Any, **axes: Sequence[Any]) -> "xr.DataArray":
        from lotinterp.store.lazy import lazy_array

        def read(rows: NDArray[np.int64], second: slice, out: NDArray[Any]) -> NDArray[Any]:
            return self._read(name, rows, second, out)

        return lazy_array(name, read, dtype, {"trace": self.traces["trace_id"].to_numpy(dtype=object), **axes})
