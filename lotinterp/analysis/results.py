"""The results of one model under one condition, and of a store of its activations. Each is computed once."""

import shlex
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
import xarray as xr

from lotinterp.analysis.alignment import aligned_questions
from lotinterp.analysis.compliance import compliance
from lotinterp.analysis.coverage import coverage_cautions, coverage_counts, readable_sets
from lotinterp.analysis.diversity import METRICS, counted_sets, diversity_table, per_question
from lotinterp.analysis.geometry import Geometry, geometry, with_same_text
from lotinterp.analysis.latent_languages import LanguageLens
from lotinterp.analysis.mixing import Mixing
from lotinterp.analysis.outcomes import outcome_columns, outcome_table
from lotinterp.errors import InputError
from lotinterp.languages import find
from lotinterp.run.answer_sets import AnswerSets
from lotinterp.run.commands import Command
from lotinterp.run.set_scores import SCORE_COLUMN, uses_embedder
from lotinterp.run.view import RunView
from lotinterp.sets import left_out, why_no_sets
from lotinterp.settings import CaptureSettings, scored_as
from lotinterp.store.reader import Store
from lotinterp.tasks.checking import can_be_checked, check_table
from lotinterp.traces import group_labels

_REPEATED = ("layers", "site", "span", "context", "include_prefix", "overlong")


class Absent(InputError):
    """A result cannot be computed. The message says why, and `command` is the one that would supply what it lacks."""

    def __init__(self, reason: str, command: str = "") -> None:
        super().__init__(reason)
        self.command = command


class Irrelevant(Absent):
    """A result that this kind of study does not call for."""

    def __init__(self) -> None:
        super().__init__("This study does not measure it.")


class ArmResults:
    def __init__(self, view: RunView) -> None:
        self.view = view.one_arm()
        self.traces, self.requests, self.scorers = self.view.traces, self.view.requests, self.view.scorers
        self.scoring, self.analysis, self.language_column = view.scoring, view.analysis, self.view.language_column

    @property
    def sets(self) -> AnswerSets:
        return self.view.sets

    @property
    def temperature(self) -> float | None:
        if self.requests:
            return self.requests[-1].settings.get("temperature")
        values = pd.to_numeric(self.traces.get("temperature", pd.Series()), errors="coerce").dropna().unique()
        return float(values[0]) if len(values) == 1 else None

    @cached_property
    def has_thinking(self) -> bool:
        return bool((self.traces["thinking"] != "").any())

    def command(self, name: str, flags: str = "") -> str:
        return f"lotinterp {name} {shlex.quote(self.view.path.resolve().name)} {flags}".strip()

    def dump_command(self, flags: str = "") -> str:
        return self.command("dump", f"--model MODEL {flags}")

    def varying(self, *columns: str) -> list[str]:
        return [name for name in columns if name in self.traces and group_labels(self.traces, name).nunique() > 1]

    @cached_property
    def checked(self) -> pd.DataFrame:
        """The traces with their verdicts."""
        try:
            if not can_be_checked(self.traces).any():
                raise Irrelevant
            return self.traces.assign(**check_table(self.traces))
        except InputError as error:
            raise (error if isinstance(error, Absent) else Absent(str(error))) from None

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Each trace's line labels, on the traces' index."""
        if not self.has_thinking or not self.scoring.measures_mixing(self.language_column == "input_language"):
            raise Irrelevant
        lines = self.view.scores("lines") if "lines" in self.scorers else pd.DataFrame()
        if missing := len(self.traces) - len(lines):
            some = f" for {missing:,} of {len(self.traces):,} traces" * bool(len(lines))
            raise Absent(f"The language of each line has not been detected{some}.", self.command("score", "--mixing"))
        return lines

    def mixing(self, by: str | list[str], segment: str = "thinking") -> Mixing:
        lines, known = self.lines, self.scorers["lines"].languages or []
        return Mixing(self.traces, lines, known, by, segment, include_unfinished=self.scoring.include_unfinished)

    @cached_property
    def mixing_by_language(self) -> pd.DataFrame:
        return self.mixing(self.language_column).summary()

    @cached_property
    def members(self) -> pd.DataFrame:
        if not self.scoring.metrics or self.sets.size < 2:
            raise Irrelevant
        if self.sets.members.empty:
            reason = why_no_sets(self.traces, self.sets.size, self.scoring.include_unfinished)
            raise Absent(f"Diversity cannot be measured: {reason}")
        return self.sets.members

    @cached_property
    def embedded_metrics(self) -> list[str]:
        return [
            name
            for name in self.scoring.metrics
            if scored_as(name) in SCORE_COLUMN and uses_embedder(self.scoring.choice(name))
        ]

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """For each set, the answers that the embedder did not read in full. Without an embedder, no columns."""
        counts = coverage_counts(self.members, self.traces, self.sets.names)
        return counts if self.embedded_metrics else counts[[]]

    @cached_property
    def complete_scores(self) -> dict[str, pd.DataFrame]:
        """For each metric that is scored in full, the members with their scores."""
        members, scored = self.members, {}
        for metric in self.scoring.metrics:
            if (source := scored_as(metric)) in SCORE_COLUMN:
                table = counted_sets(self.view.set_scores(source), metric, self.sets.size)
                complete = table[SCORE_COLUMN[source]].notna().all()
            else:
                needed = self.traces.set_index("trace_id").get("judgement" if metric == "quality" else "outcomes")
                table, complete = members, needed is not None and members["trace_id"].map(needed).notna().all()
            if complete:
                scored[str(metric)] = table
        if not scored and (needs := [METRICS[metric].needs for metric in self.scoring.metrics]) and all(needs):
            raise Absent(" ".join(needs))
        if not scored:
            raise Absent("The answers are not all scored yet.", self.command("score"))
        return scored

    @cached_property
    def scored_members(self) -> dict[str, pd.DataFrame]:
        """Those of `complete_scores` that count, which leaves out the sets that the embedder cannot read."""
        scored = {
            metric: readable_sets(table, self.traces) if metric in self.embedded_metrics else table
            for metric, table in self.complete_scores.items()
        }
        if not (scored := {metric: table for metric, table in scored.items() if len(table)}):
            raise Absent(" ".join(coverage_cautions(self.coverage)), self.command("score", "--embedder MODEL"))
        return scored

    @cached_property
    def question_scores(self) -> dict[str, pd.DataFrame]:
        """For each metric that is scored in full, its value by question and set."""
        scored, size = self.scored_members, self.sets.subset_size
        return {metric: per_question(rows, self.traces, metric, size) for metric, rows in scored.items()}

    @property
    def main_metric(self) -> str:
        """The measure of diversity on which findings rest."""
        scored = [name for name, own in METRICS.items() if own.direction and name in self.question_scores]
        if not (measured := [name for name in scored if self.diversity[name].notna().any()]):
            raise Irrelevant
        return measured[0]

    @property
    def continuation(self) -> dict[str, Any]:
        """The settings by which it continues other traces, if it does."""
        return self.requests[-1].settings.get("continuation", {}) if self.requests else {}

    @property
    def intervention(self) -> dict[str, Any]:
        return self.requests[-1].settings.get("intervention", {}) if self.requests else {}

    @cached_property
    def baseline(self) -> str | None:
        return find(self.analysis.anchor, self.sets.names)

    @cached_property
    def compliance(self) -> pd.DataFrame | None:
        if "thinking_detected" not in self.traces or "languages" not in self.scorers:
            return None
        return compliance(self.traces, self.language_column, self.scorers["languages"].languages or [])

    @cached_property
    def diversity(self) -> pd.DataFrame:
        names = self.sets.names
        table = diversity_table(self.question_scores, names, self.analysis.questions, self.baseline)
        unused = left_out(self.traces, "thinking_language", self.scoring.include_unfinished, names)
        return table.assign(left_out=unused, **self.coverage).rename_axis("set")

    @cached_property
    def own_outcomes(self) -> dict[str, pd.DataFrame]:
        """For each of the user's scorers and named columns, its mean by language."""
        return {name: outcome_table(self.traces, name, [self.language_column]) for name in outcome_columns(self.view)}


@dataclass(frozen=True, eq=False)
class StoreResults:
    arm: ArmResults
    store: Store

    @property
    def by(self) -> str:
        return self.arm.language_column

    @cached_property
    def geometry(self) -> Geometry:
        if self.store.traces[self.by].replace("", None).nunique() < 2:
            raise Absent("Distances need traces in at least two values of thinking_language or input_language.")
        try:
            settings = self.arm.analysis.model_dump(include={"anchor", "weighting", "first_sample", "pca"})
            return with_same_text(geometry(self.store, self.by, **settings), self.store, self.arm.view)
        except InputError as error:
            raise Absent(str(error), self.arm.command("report", "--anchor LANGUAGE")) from error

    @cached_property
    def language_lens(self) -> LanguageLens:
        if not self.store.has_lens_tokens:
            reason = "These activations keep no top tokens, which tell one language from another."
            raise Absent(reason, self.dump_command("--lens --lens-positions 64"))
        return LanguageLens(self.store, self.by, self.arm.analysis.language_texts)

    @cached_property
    def latent(self) -> xr.DataArray:
        return self.language_lens.shares()

    @cached_property
    def aligned(self) -> xr.DataArray:
        try:
            return aligned_questions(self.store, self.by, self.geometry.anchor)
        except InputError:
            raise Irrelevant from None

    def dump_command(self, flags: str) -> str:
        """It repeats this store's settings."""
        own = {name: value for name, value in self.store.manifest.settings.items() if name in _REPEATED}
        kept = Command.of("dump", **CaptureSettings.parse(own).model_dump(exclude_defaults=True)).words[1:]
        return self.arm.dump_command(shlex.join(kept) + " " * bool(kept) + flags)
