"""The part of a run's work that one process does: all, one shard, a few questions, or what Ray's workers leave."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp.cluster import ray_workers
from lotinterp.errors import InputError
from lotinterp.hashing import hashed_seed
from lotinterp.run.folder import RunFolder
from lotinterp.run.requests import GenerationRequest
from lotinterp.settings import ClusterSettings
from lotinterp.traces import LANGUAGES, text_column


@dataclass(frozen=True)
class WorkPartition:
    """The samples of one prompt in one language stay together, and these groups go to the shards round-robin."""

    number: int = 0
    count: int = 1
    # Run the command on Ray workers, and wait.
    run_on_workers: Callable[[], None] | None = None
    # For a check: only these question ids, whose prompts have these hashes.
    questions: frozenset[str] | None = None
    prompts: frozenset[str] | None = None

    @classmethod
    def of(cls, values: dict[str, Any], folder: RunFolder, command: partial[Any], model: Any = "") -> WorkPartition:
        """From the settings of the `cluster` section. `command` takes `shard=`, and does that part."""
        settings = ClusterSettings.parse(values)
        if not settings.ray:
            return cls(*settings.part)
        if not isinstance(model, str | Path):
            raise InputError("Ray's workers load a model by its name or folder, and cannot take a loaded one.")
        if not find_spec("ray"):
            raise InputError("Ray is not installed. In the checkout, run: pip install '.[ray]'")
        return cls(run_on_workers=partial(ray_workers.run_on_workers, settings, folder, command))

    @property
    def is_shard(self) -> bool:
        return self.count > 1 or self.questions is not None

    def groups(self, requests: Sequence[GenerationRequest]) -> dict[tuple[str, str], bool]:
        """By settings hash and prompt hash, whether a group is this shard's. It is known before any is drawn."""
        own: dict[tuple[str, str], bool] = {}
        for request in requests:
            # Small requests would otherwise all fall to the first shards.
            start = hashed_seed(sorted(request.recipes.values()))
            for turn, group in enumerate(product(request.recipes.values(), request.questions), start):
                own.setdefault(
                    group, turn % self.count == self.number if self.prompts is None else group[1] in self.prompts
                )
        return own

    def own(self, folder: RunFolder, traces: pd.DataFrame) -> pd.DataFrame:
        """This shard's rows of a table that all shards are given."""
        if not self.is_shard:
            return traces
        if self.questions is not None:
            return traces[traces["question_id"].isin(self.questions)]
        groups = zip(text_column(traces, "settings_hash"), text_column(traces, "prompt_hash"), strict=True)
        own = pd.Series(map(self.groups(folder.requests.generation).get, groups), traces.index, "boolean")
        turns = traces[own.isna()].groupby(["question_id", *LANGUAGES], sort=False).ngroup()
        return traces[own.fillna(turns % self.count == self.number)]

    def left[Work: Sized](self, missing: Callable[[], Work]) -> Work:
        """What is still missing after Ray's workers, if any, have run. They are started only if there is work."""
        if len(work := missing()) and self.run_on_workers:
            self.run_on_workers()
            return missing()
        return work


WHOLE = WorkPartition()
