"""The results that the sections report on, with the names and colours that the report gives them."""

import shlex
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lotinterp.analysis.geometry import Geometry
from lotinterp.analysis.results import Absent, ArmResults, StoreResults
from lotinterp.analysis.rival_explanations import ControlResults, control_results
from lotinterp.charts.palette import LanguageColours, Legend, series_colours
from lotinterp.report.private_paths import ShortPaths
from lotinterp.run.view import RunView
from lotinterp.sets import MIXED_SET, set_labels
from lotinterp.traces import finish_is_assumed


class ReportedArm(ArmResults):
    def __init__(
        self,
        view: RunView,
        run: RunView,
        run_name: str,
        palette: LanguageColours,
        short: ShortPaths,
        *,
        with_controls: bool = False,
    ) -> None:
        """`view` is an arm of `run`. `run_name` is empty unless the report is on several runs."""
        super().__init__(view if with_controls else view.without_controls())
        self._given = view
        self.run, self.run_name, self.palette, self.short = run, run_name, palette, short
        self.model, self.condition = short(view.chosen["model"]), view.chosen["condition"]

    @cached_property
    def with_controls(self) -> ReportedArm:
        """Only the sections that draw the placebos and the temperature control apart ask for them."""
        if self.view is self._given:
            return self
        return ReportedArm(self._given, self.run, self.run_name, self.palette, self.short, with_controls=True)

    @cached_property
    def stores(self) -> list[ReportedStore]:
        whole = self.with_controls
        return [
            ReportedStore(self, store.without_controls(), StoreResults(whole, store)) for store in whole.view.stores
        ]

    @cached_property
    def control_results(self) -> ControlResults:
        """With the distances of its first store that has any."""
        return control_results(
            self.with_controls, next(iter(available(self.stores, lambda own: own.geometry).values()), None)
        )

    @property
    def keys(self) -> dict[str, str]:
        run = {"run": self.run_name} if self.run_name else {}
        return run | {"model": self.model, "condition": self.condition}

    def dump_command(self, flags: str = "") -> str:
        model = self.model if self.model == self.view.chosen["model"] else ""
        return self.command("dump", f"--model {shlex.quote(model or 'MODEL')} {flags}")

    @property
    def could_be_captured(self) -> bool:
        return self.view.folder.settings.get("activations", True) and self.has_thinking

    @property
    def finish_is_recorded(self) -> bool:
        return not finish_is_assumed(self.traces).all()

    @property
    def lines_are_stripped(self) -> bool:
        return bool(self.scorers["lines"].strips_maths)

    @cached_property
    def labels(self) -> list[str]:
        """Its languages and sets."""
        languages = set_labels(self.traces, self.language_column).unique()
        return list(dict.fromkeys([*languages, *self.sets.names, MIXED_SET]))

    @cached_property
    def colours(self) -> Legend:
        return self.palette.of(self.with_controls.labels)

    @property
    def varied(self) -> str:
        """What its languages are the languages of."""
        return "thinking" if self.language_column == "thinking_language" else "prompt"


@dataclass(frozen=True, eq=False)
class ReportedStore(StoreResults):
    arm: ReportedArm
    # The same store, with its control groups.
    with_controls: StoreResults

    @cached_property
    def geometry(self) -> Geometry:
        return self.with_controls.geometry.without_controls()

    @property
    def keys(self) -> dict[str, str]:
        return self.arm.keys | {"store": self.store.name}

    @property
    def reader(self) -> str:
        """The model whose activations these are."""
        return self.arm.short(self.store.manifest.model)

    @property
    def judged_parts(self) -> list[str]:
        """The parts of a trace whose compliance matters to these activations."""
        return [part for part in ("thinking", "answer") if part in self.store.manifest.settings["span"]]

    @property
    def colours(self) -> Legend:
        return self.arm.colours


def available[Part: (ReportedArm, ReportedStore)](arms: list[Part], measure: Callable[[Part], Any]) -> dict[Part, Any]:
    """A measure of the arms that have it. Their own sections say why the others do not."""
    found = {}
    for arm in arms:
        with suppress(Absent):
            found[arm] = measure(arm)
    return found


def arm_names(arms: Collection[ReportedArm]) -> dict[ReportedArm, str]:
    """The shortest names that tell these arms apart."""
    models, conditions = {arm.model for arm in arms}, {arm.condition for arm in arms}
    short = len({Path(model).name for model in models}) == len(models)

    def name(arm: ReportedArm) -> str:
        parts = [
            (Path(arm.model).name if short else arm.model) * (len(models) > 1),
            arm.condition * (len(conditions) > 1),
        ]
        return ", ".join(filter(None, parts)) or arm.condition or "unnamed"

    names = {arm: name(arm) for arm in arms}
    if len(set(names.values())) == len(names):
        return names
    alone = len({arm.run_name for arm in arms}) == len(names)
    return {arm: arm.run_name if alone else f"{arm.run_name}, {own}" for arm, own in names.items()}


def arm_colours(names: dict[ReportedArm, str]) -> Legend:
    """The first model or condition is the one that the others are compared with."""
    return series_colours(names.values(), next(iter(names.values())))
