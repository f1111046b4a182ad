"""The score stage: run every scorer that the settings ask for."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from lotinterp.analysis.outcomes import outcome_columns
from lotinterp.cluster.partition import WHOLE, WorkPartition
from lotinterp.damage import remaking
from lotinterp.errors import InputError, ServerError
from lotinterp.progress import note
from lotinterp.run.folder import SCORE_FILES, RunFolder
from lotinterp.run.reading import RunLike, reopen
from lotinterp.run.record import ScorerRecord
from lotinterp.run.view import RunView
from lotinterp.scoring.catalogue import builtin_scorers, record_scorers
from lotinterp.scoring.driver import score_missing
from lotinterp.scoring.functions import check_reads, user_scorer
from lotinterp.scoring.protocol import Context, Scorer
from lotinterp.sets import why_no_sets
from lotinterp.settings import ClusterSettings, LoadSettings, ScoreSettings, sort_settings
from lotinterp.settings.parsing import comma_separated
from lotinterp.settings.paths import located, with_full_paths
from lotinterp.settings.signatures import takes_settings
from lotinterp.user_code import parse_reference

_SECTIONS = (ScoreSettings, LoadSettings, ClusterSettings)


@dataclass(frozen=True)
class UserScorers:
    """The entries of the setting `scorers`."""

    references: list[str] = field(default_factory=list)
    # The others stay in force as the run has recorded them, and are not run.
    loaded: list[Scorer] = field(default_factory=list)

    @classmethod
    def load(cls, given: Any, folder: RunFolder) -> UserScorers:
        """A bare name stands for a scorer that the run was given from Python."""
        entries = comma_separated(given, lambda text: Path(text.rpartition(":")[0]).is_file())
        recorded, references, loaded = {record.reference for record in folder.record.scorers.values()}, [], []
        for entry in entries if isinstance(entries, list) else [entries]:
            if isinstance(entry, str) and not parse_reference(entry) and entry in recorded:
                references.append(entry)
            else:
                loaded.append(scorer := user_scorer(located(entry, Path.cwd(), only_code=True)))
                references.append(str(scorer.reference))
        return cls(references, loaded)


@takes_settings(*_SECTIONS, inherited=True)
def score(run: RunLike, **settings: Any) -> None:
    """Compute the scores that a run lacks. A setting that is given here becomes the run's own.

    Your own code runs only if this call names it in `scorers`, which replaces the run's earlier list.

    Args:
        run: A run, or a view to score only that part.
    """
    score_values, load_values, cluster = sort_settings(settings, *_SECTIONS)
    opened = reopen(run, remaking(SCORE_FILES))
    folder, users = opened.folder, UserScorers(opened.scoring.scorers)
    partition = WorkPartition.of(cluster, folder, partial(score, run, **load_values, **score_values))
    if "scorers" in score_values:
        users = UserScorers.load(score_values["scorers"], folder)
    given = ScoreSettings.parse(score_values | {"scorers": users.references}).given()
    earlier = dict(folder.record.scorers)
    change_score_settings(folder, folder.section("score") | with_full_paths(given, ScoreSettings, Path.cwd()))
    try:
        score_run(opened.on(folder), LoadSettings.parse(load_values), users, partition)
    except InputError:
        _keep_scorers(folder, earlier)
        raise
    finally:
        if isinstance(run, RunView):
            run.reload()


def _keep_scorers(folder: RunFolder, earlier: Mapping[str, ScorerRecord]) -> None:
    """A command that failed does not take away the user's scorers that it was to replace."""
    named = ScoreSettings.parse(folder.section("score")).scorers
    if kept := {name: own for name, own in earlier.items() if own.reference and not _is_named(name, named)}:
        folder.record.scorers |= kept
        folder.save(score=folder.section("score") | {"scorers": [*(own.reference for own in kept.values()), *named]})
        note(f"Kept after all, since the command failed: {', '.join(kept)}.")


def change_score_settings(folder: RunFolder, values: Mapping[str, Any]) -> None:
    """Scores of other settings stop counting at once. They are still cached, and count again with their settings."""
    before, after = ScoreSettings.parse(folder.section("score")), ScoreSettings.parse(values)
    scorers = folder.record.scorers
    if dropped := [name for name, record in scorers.items() if record.reference not in (None, *after.scorers)]:
        _note_dropped(scorers[name].reference for name in dropped if not _is_named(name, after.scorers))
    builtin_changed = before.model_copy(update={"scorers": after.scorers}) != after
    folder.record.scorers = {
        name: record
        for name, record in scorers.items()
        if name not in dropped and (record.reference or record.stage != "score" or not builtin_changed)
    }
    folder.update(score=after.model_dump())


def _is_named(name: str, references: list[str]) -> bool:
    return any(reference.rpartition(":")[2] == name for reference in references)


def _note_dropped(references: Iterable[str | None]) -> None:
    if names := ", ".join(map(str, references)):
        note(f"Set aside, since the setting scorers no longer names them: {names}.")


def record_run_scorers(
    run: RunView, load: LoadSettings, users: UserScorers, *, foresee: bool = False
) -> tuple[list[Scorer], list[InputError]]:
    """Put in force the scorers that the run's settings ask for, as `record_scorers` does.

    With `foresee`, traces are still to be drawn, so neither the run's columns nor its sets are known yet.
    """
    whole = RunView(run.folder) if not run.is_whole else run
    builtin = builtin_scorers(Context(run.scoring, load, run.folder.record))
    earlier = [column for record in run.scorers.values() if record.stage != "score" for column in record.columns]
    if not foresee:
        check_reads(users.loaded, builtin, [*whole.unscored_traces, *earlier])
    kept = set(users.references) - {scorer.reference for scorer in users.loaded}
    if kept:
        note(f"Not run, since this command does not name them in scorers: {', '.join(sorted(kept))}.")
    needed = [own for own in builtin if own.is_needed(whole) or (foresee and own.scope != "traces")]
    return record_scorers(whole, [*needed, *users.loaded], kept)


def score_run(run: RunView, load: LoadSettings, users: UserScorers, partition: WorkPartition = WHOLE) -> None:
    """A scorer that fails does not keep the others from running. Its error is raised at the end."""
    for arm in run.require_traces().arms if run.scoring.metrics else ():
        if arm.sets.members.empty and (arm.sets.size > 1 or len(run.arms) == 1):
            reason = why_no_sets(arm.unscored_traces, arm.sets.size, run.scoring.include_unfinished)
            note(f"Diversity is not scored: {reason}")
    scorers, not_found = record_run_scorers(run.require_traces(), load, users)
    errors: list[Exception] = [*not_found]
    run.folder.save()
    worked = False
    for scorer in scorers:
        try:
            worked |= score_missing(run, scorer, partition)
        except (InputError, ServerError) as error:
            errors.append(error)
    if errors:
        raise errors[0]
    if users.loaded and not partition.is_shard:
        reported = outcome_columns(RunView(run.folder))
        for name in (own.name for own in users.loaded if own.name not in reported):
            note(f"{name} gives no numbers, so the report has no mean of it. It is a column of the traces.")
    if not worked:
        note("Scoring: nothing is missing.")
