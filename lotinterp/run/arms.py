"""The arms of a run. Each is one model under one condition, and is analysed by itself."""

from dataclasses import dataclass

import pandas as pd

from lotinterp import languages
from lotinterp.run.draws import Draw
from lotinterp.run.folder import Run
from lotinterp.sets import FREE_SET, MEMBER_COLUMNS, MIXED_SET, mixed_sets, set_labels, set_sizes, single_sets
from lotinterp.settings import ScoreSettings
from lotinterp.traces import ARM, text_column

_PAPER_SET_SIZE = 15


@dataclass(frozen=True, eq=False)
class Arm:
    model: str
    condition: str
    traces: pd.DataFrame
    # What was asked for, if the traces were generated here.
    draws: list[Draw]

    @property
    def temperature(self) -> float | None:
        if self.draws:
            return self.draws[-1].settings.get("temperature")
        values = pd.to_numeric(self.traces.get("temperature", pd.Series()), errors="coerce").dropna().unique()
        return float(values[0]) if len(values) == 1 else None

    def set_size(self, settings: ScoreSettings) -> int:
        if size := settings.set_size or max((draw.samples for draw in self.draws), default=0):
            return size
        return min(_PAPER_SET_SIZE, int(set_sizes(self.traces, settings.include_unfinished).median()))

    def single_sets(self) -> list[str]:
        present = list(set_labels(self.traces, "thinking_language").unique())
        asked = {languages.spelling(label or FREE_SET) for draw in self.draws for label in draw.single}
        return [name for name in present if not self.draws or languages.spelling(name) in asked]

    def mixed_languages(self) -> list[str]:
        return next((list(draw.recipes) for draw in reversed(self.draws) if draw.mixed), [])

    def set_names(self) -> list[str]:
        return self.single_sets() + [MIXED_SET] * bool(self.mixed_languages())

    def members(self, settings: ScoreSettings) -> pd.DataFrame:
        if (size := self.set_size(settings)) < 2:
            return pd.DataFrame(columns=MEMBER_COLUMNS, dtype="str")
        members = single_sets(self.traces, "thinking_language", size, settings.include_unfinished)
        frames = [members[members["set"].isin(self.single_sets())]]
        if self.mixed_languages():
            frames.append(mixed_sets(self.traces, self.mixed_languages(), size, settings.include_unfinished))
        return pd.concat(frames, ignore_index=True)


def arms_of(run: Run, traces: pd.DataFrame) -> list[Arm]:
    arms = []
    for (model, condition), rows in traces.groupby([text_column(traces, name) for name in ARM], sort=False):
        draws = [draw for draw in run.record.draws if (draw.model, draw.condition) == (model, condition)]
        arms.append(Arm(model, condition, rows.reset_index(drop=True), draws))
    return arms
