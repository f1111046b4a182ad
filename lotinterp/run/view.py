"""The one way to read a run. It decides which traces, scores and stores count, and runs none of the user's code."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp.errors import InputError, suggestion
from lotinterp.progress import counted
from lotinterp.run.answer_sets import AnswerSets
from lotinterp.run.captures import stores_of
from lotinterp.run.folder import RunFolder
from lotinterp.run.record import ScorerRecord
from lotinterp.run.requests import CaptureRequest, GenerationRequest
from lotinterp.run.scores import cached_scores, hashed, scores_of
from lotinterp.run.selection import failures_in_force, traces_in_force
from lotinterp.run.set_scores import SCORE_COLUMN, carrying, choice_of, with_cached_scores, with_carried_scores
from lotinterp.sets import MEMBER_COLUMNS, language_column, set_labels
from lotinterp.settings import AnalysisSettings, CaptureSettings, ScoreSettings
from lotinterp.settings.signatures import takes_settings
from lotinterp.store.manifest import has_setting, with_defaults
from lotinterp.store.reader import Store
from lotinterp.traces import ARM, among, in_control_group, text_column


@dataclass(eq=False, repr=False)
class RunView:
    """A run as it was when it was opened, or a part of it. Nothing is read until it is used.

    Attributes:
        path: The run's folder.
        traces: The traces that count, with their scores as columns.
        failures: The samples whose requests failed, each with its `prompt` and `cause`.
        models: The names that `select` takes as `model`.
        conditions: The names that `select` takes as `condition`.
    """

    folder: RunFolder
    # The values of `model` and `condition` that the traces must have.
    chosen: Mapping[str, str] = field(default_factory=dict)
    # The model that read the traces, and the capture settings that a store must have.
    reader: str | None = None
    capture: Mapping[str, Any] = field(default_factory=dict)
    # Whether it has the placebos and the temperature control.
    has_controls: bool = True
    # The view that this one was selected from, whose tables it shares.
    _parent: RunView | None = None

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def is_whole(self) -> bool:
        return self.has_controls and not (self.chosen or self.reader or self.capture)

    @property
    def selection_name(self) -> str:
        """What the view has chosen, or nothing for a whole run."""
        models = [Path(name).name for name in (self.chosen.get("model"), self.reader) if name]
        parts = [*models, self.chosen.get("condition"), *(f"{name} {value}" for name, value in self.capture.items())]
        return ", ".join(dict.fromkeys(filter(None, [*parts, "" if self.has_controls else "without controls"])))

    @cached_property
    def scoring(self) -> ScoreSettings:
        return ScoreSettings.parse(self.folder.section("score"), str(self.path / "study.toml"))

    @cached_property
    def analysis(self) -> AnalysisSettings:
        return AnalysisSettings.parse(self.folder.section("analysis"), str(self.path / "study.toml"))

    @property
    def scorers(self) -> dict[str, ScorerRecord]:
        return self.folder.record.scorers

    @cached_property
    def unscored_traces(self) -> pd.DataFrame:
        return self._narrowed(self._parent.unscored_traces if self._parent else traces_in_force(self.folder))

    @cached_property
    def traces(self) -> pd.DataFrame:
        return self._narrowed(self._parent.traces) if self._parent else self._with_scores(self.scorers)

    def _narrowed(self, traces: pd.DataFrame) -> pd.DataFrame:
        for name, value in self.chosen.items():
            if not (keep := text_column(traces, name) == value).all():
                traces = traces[keep].reset_index(drop=True)
        if not self.has_controls and (marked := in_control_group(traces)).any():
            traces = traces[~marked].reset_index(drop=True)
        return traces.copy(deep=False)

    def without_controls(self) -> RunView:
        """A view without placebos and the temperature control."""
        return replace(self, has_controls=False, _parent=self) if in_control_group(self.unscored_traces).any() else self

    def require_traces(self) -> RunView:
        if self.unscored_traces.empty:
            raise InputError(f"{self.path} holds no traces yet. Repeat the command that made it.")
        return self

    @property
    def requests(self) -> list[GenerationRequest]:
        requests = self.folder.requests.generation
        return [own for own in requests if all(getattr(own, name) == value for name, value in self.chosen.items())]

    @cached_property
    def failures(self) -> pd.DataFrame:
        return failures_in_force(self.folder, self.requests)

    def _names(self, column: str) -> list[str]:
        present = [
            *text_column(self.unscored_traces, column).unique(),
            *(getattr(own, column) for own in self.requests),
        ]
        return list(dict.fromkeys(present))

    @property
    def models(self) -> list[str]:
        return list(filter(None, dict.fromkeys([*self._names("model"), *(own.model for own in self.captures)])))

    @property
    def conditions(self) -> list[str]:
        return list(filter(None, self._names("condition")))

    @takes_settings(CaptureSettings, inherited=True)
    def select(self, model: str | Path | None = None, condition: str | None = None, **capture: Any) -> RunView:
        """A view of one model's or one condition's part, which is accepted wherever a run is.

        Where a model has several stores of activations, any capture setting chooses among them, as in `site="mlp"`.

        Args:
            model: The name of the model that wrote the traces, or that read them. Its last part is enough.
            condition: The condition's name.
        """
        view = replace(self, capture={**self.capture, **CaptureSettings.parse(capture).given()}, _parent=self)
        if model is not None:
            name = self._find("model", os.fspath(model), self.models)
            view.chosen = {**view.chosen, "model": name} if name in self._names("model") else view.chosen
            view.reader = name if any(own.model == name for own in self.captures) else self.reader
        if condition is not None:
            view.chosen = {**view.chosen, "condition": self._find("condition", str(condition), self.conditions)}
        return view

    def _find(self, what: str, wanted: str, names: list[str]) -> str:
        ends = [name for name in names if f"/{name}".casefold().endswith(f"/{wanted}".casefold())]
        # A model's folder may be given by another path.
        found = (
            [wanted] if wanted in names else ends or [n for n in names if Path(n).resolve() == Path(wanted).resolve()]
        )
        if len(found) > 1:
            raise InputError(f"{wanted!r} fits several {what}s of {self.path}: {', '.join(found)}.")
        if not found:
            advice = suggestion(wanted, names) if names else "Its traces name none."
            raise InputError(f"{self.path} has no {what} {wanted!r}. {advice}")
        return found[0]

    @cached_property
    def arms(self) -> list[RunView]:
        """A view of each model under each condition. They are different experiments, and are analysed apart."""
        if len(self.chosen) == len(ARM):
            return [self] * bool(len(self.unscored_traces))
        pairs = pd.DataFrame({name: text_column(self.unscored_traces, name) for name in ARM}).drop_duplicates()
        return [replace(self, chosen=pair, _parent=self) for pair in pairs.to_dict("records")]

    def one_arm(self) -> RunView:
        if len(arms := self.require_traces().arms) > 1:
            varying = [name for name in ARM if len({arm.chosen[name] for arm in arms}) > 1]
            choices = "; ".join(", ".join(f"{name}={arm.chosen[name]!r}" for name in varying) for arm in arms[:20])
            raise InputError(
                f"{self.path} holds several experiments. Choose one with lot.open_run(path).select(...), or with "
                f"--model and --condition: {choices}."
            )
        return arms[0]

    @cached_property
    def language_column(self) -> str:
        return language_column(self.unscored_traces)

    @cached_property
    def sets(self) -> AnswerSets:
        arm = self.one_arm()
        return AnswerSets(self.unscored_traces, self.requests, self.scoring) if arm is self else arm.sets

    def carried_set_scores(self, metric: str) -> pd.DataFrame:
        """One arm's members, with the scores that came with imported traces."""
        members = self.sets.with_short_sets if metric == "distinct" else self.sets.members
        return with_carried_scores(members, self.unscored_traces, metric, self.scoring.choice(metric))

    def set_scores(self, metric: str) -> pd.DataFrame:
        """One arm's members with the metric's column, which is missing for the sets that are not scored."""
        members, scorer = self.carried_set_scores(metric), self.scorers.get(metric)
        if scorer is None or choice_of(scorer.model_dump()) != self.scoring.choice(metric):
            return members
        return with_cached_scores(members, cached_scores(self.folder, scorer), metric)

    def rows_for(self, name: str, scorer: ScorerRecord, traces: pd.DataFrame | None = None) -> pd.DataFrame:
        """The traces, or members of sets, that a scorer covers, with their input hashes."""
        if scorer.scope == "sets":
            empty = pd.DataFrame(columns=[*MEMBER_COLUMNS, SCORE_COLUMN[name]], dtype="str")
            tables = [own for arm in self.arms if len(own := arm.carried_set_scores(name))] or [empty]
            return hashed(pd.concat([own[own[SCORE_COLUMN[name]].isna()] for own in tables], ignore_index=True), scorer)
        if traces is None:
            earlier = list(self.scorers)[: [*self.scorers, name].index(name)]
            # A user's scorer may read the columns of those before it.
            traces = self._with_scores(earlier) if scorer.reference else self.unscored_traces
        if scorer.scope == "members":
            traces = traces[
                among(traces["trace_id"], [i for arm in self.arms for i in arm.sets.with_short_sets["trace_id"]])
            ]
        elif scorer.scope == "generated":
            with_weights = [own.model for own in self.requests if "model_identity" in own.settings]
            traces = traces[text_column(traces, "model").isin(with_weights)]
        return hashed(traces[text_column(traces, "task") == scorer.task] if scorer.task else traces, scorer)

    def scores(self, name: str, traces: pd.DataFrame | None = None) -> pd.DataFrame:
        """All of a scorer's columns for the traces that it has scored, on the index of `traces`."""
        scorer = self.scorers[name]
        return scores_of(self.rows_for(name, scorer, traces), cached_scores(self.folder, scorer))

    def _with_scores(self, names: Iterable[str]) -> pd.DataFrame:
        traces, joined = self.unscored_traces, set[str]()
        for name in names if len(traces) else ():
            scorer = self.scorers[name]
            if scorer.scope == "sets" and scorer.folder:
                traces = carrying(traces, pd.concat(arm.set_scores(name) for arm in self.arms), name, scorer)
            elif scorer.scope != "sets" and scorer.columns:
                scores = self.scores(name, traces if scorer.reference else self.unscored_traces)
                if scorer.reference and not scorer.task and name in traces:
                    # The user's file has a column of the scorer's name.
                    traces = traces.drop(columns=f"{name}_given", errors="ignore").rename(
                        columns={name: f"{name}_given"}
                    )
                for column in scorer.columns if len(scores) else ():
                    # The checkers of two tasks each fill their own rows of one column.
                    values = scores[column].combine_first(traces[column]) if column in joined else scores[column]
                    traces = traces.assign(**{column: values})
                    joined.add(column)
        return traces.copy(deep=False)

    @property
    def captures(self) -> list[CaptureRequest]:
        return [
            own
            for own in self.folder.requests.captures
            if self.reader in (None, own.model)
            and all(has_setting(own.settings, *item) for item in self.capture.items())
        ]

    @cached_property
    def stores(self) -> list[Store]:
        """Each store of activations in force, as a view of these traces."""
        return stores_of(self.folder, self.captures, self.traces)

    def store(self, needs: str | None = None) -> Store:
        """The one store of activations. Among several, `needs` prefers those with `lens` or `token_states`."""
        return self.one_of([store for store in self.stores if needs and store.manifest.setting(needs)] or self.stores)

    def one_of(self, stores: list[Store]) -> Store:
        if not stores:
            advice = f"Capture them with: lotinterp dump {self.path} --model MODEL"
            raise InputError(
                f"{self.path} holds no activations{'' if self.is_whole else ' of this selection'}. {advice}"
            )
        if len(stores) > 1:
            described = [with_defaults(store.manifest.settings) | {"model": store.manifest.model} for store in stores]
            varying = [name for name in described[0] if any(own.get(name) != described[0][name] for own in described)]
            lines = [
                f"\n  {', '.join(f'{name}={own.get(name)!r}' for name in varying)}  ({store.path})"
                for own, store in zip(described, stores, strict=True)
            ]
            raise InputError(
                f"{self.path} holds {len(stores)} stores. Choose one with lot.open_run(path).select(...), or on the "
                f"command line with --model or --store:{''.join(lines)}"
            )
        return stores[0]

    def on(self, folder: RunFolder) -> RunView:
        """The same selection of another state of the run."""
        return (
            replace(self, folder=folder, _parent=None)
            if self.is_whole
            else replace(self, folder=folder, _parent=RunView(folder))
        )

    def reload(self) -> None:
        """Read the run again, after another command has added to it."""
        self.__dict__ = vars(self.on(RunFolder.open(self.path)))

    def _repr_html_(self) -> str:
        traces = self.unscored_traces
        groups = [text_column(traces, name).rename(name) for name in ARM if text_column(traces, name).nunique() > 1]
        finishes = (
            pd.crosstab([*groups, set_labels(traces, self.language_column)], traces["finish"])
            if len(traces)
            else pd.DataFrame()
        )
        return f"<p>{escape(repr(self)[1:-1])}</p>{finishes.to_html()}"

    def __repr__(self) -> str:
        parts = [counted(len(self.unscored_traces), "trace")]
        parts += [
            f"{what} {', '.join(names)}"
            for what, names in (("models", self.models), ("conditions", self.conditions))
            if names
        ]
        return f"<Run at {self.path}: {'; '.join(parts)}>"
