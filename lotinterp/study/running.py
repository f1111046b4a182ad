"""A whole study, from prompts or files of traces to the report."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lotinterp.cluster.partition import WHOLE, WorkPartition
from lotinterp.damage import remaking
from lotinterp.errors import InputError, ServerError
from lotinterp.progress import counted, note
from lotinterp.report.page import is_current, write_report
from lotinterp.run.completeness import missing_slots
from lotinterp.run.folder import SHARD_FILES, RunFolder
from lotinterp.run.reading import RunLike
from lotinterp.run.selection import count_set_aside
from lotinterp.run.view import RunView
from lotinterp.scoring.catalogue import builtin_scorers
from lotinterp.scoring.protocol import Context
from lotinterp.settings import ClusterSettings, StudySettings
from lotinterp.settings.signatures import takes_settings
from lotinterp.stages.generate import GENERATION_FILES
from lotinterp.stages.score import score_run
from lotinterp.study.checking import Check, is_large, rehearse
from lotinterp.study.planning import StudyPlan
from lotinterp.study.stages import refuse_what_cannot_be_captured, run_model
from lotinterp.study.study_file import SECTIONS

# Another job may go on adding to the run for hours.
_MOST_REPORTS = 3
_REMAKING = remaking(*GENERATION_FILES, SHARD_FILES)


@takes_settings(StudySettings, *SECTIONS.values(), ClusterSettings, inherited=True)
def run_study(
    study: str | Path,
    out: RunLike | None = None,
    *,
    preset: str | Path | None = None,
    check: bool = True,
    **overrides: Any,
) -> Path:
    """Run a study, and return the report's path. Only what is missing is computed.

    The results equal those of a new folder, whatever the run held before. A `shard` writes no report, and returns
    the run's folder.

    Args:
        study: A TOML file, or the name of a bundled study.
        out: The run's folder. By default it is under `runs/`.
        preset: A capture preset, by name or as a TOML file.
        check: Run `check_study` first, if 2,000 or more traces are to be drawn in this one process.
    """
    cluster = {name: overrides.pop(name) for name in ClusterSettings.model_fields if name in overrides}
    plan = StudyPlan(study, out, preset, overrides, _REMAKING)
    folder, load = plan.folder, plan.study.load
    partition = WorkPartition.of(cluster, folder, partial(run_study, study, folder.path, preset=preset, **overrides))
    models = plan.request()
    if plan.study.traces:
        folder.save()
    elif check and partition == WHOLE and is_large(plan):
        note("Checking the study on a few questions first. --no-check skips this.")
        note(str(rehearse(plan, models)))
    else:
        refuse_what_cannot_be_captured(plan, models)
        _warn_of_missing_scorers(plan)
    # Every model runs, also after one has had to wait.
    is_planned = all([run_model(plan, model, partition) for model in models])  # noqa: C419
    folder.save()
    run = RunView(folder)
    if partition.is_shard:
        if is_planned and not any(missing_slots(run).values()):
            score_run(run, load, plan.users, partition)
        note("This shard is done. Once all are, the same command without a shard does the rest and reports.")
        return folder.path
    if set_aside := count_set_aside(folder, run.unscored_traces):
        note(f"Set aside, and kept on disk: {counted(set_aside, 'trace')} that these settings do not ask for.")
    try:
        score_run(run, load, plan.users, partition)
    except InputError, ServerError:
        # The error that matters is the scorer's, whose column the report may need.
        with suppress(InputError):
            note(f"Traces and activations are saved, and reported in {write_report(folder.path)}")
        raise
    # A second copy of the command may add files meanwhile, and the report that is written last must have them.
    for _ in range(_MOST_REPORTS):
        page = write_report(folder.path, only_if_changed=True)
        if is_current(RunFolder.open(folder.path)):
            break
    if isinstance(out, RunView):
        out.reload()
    return page


@takes_settings(StudySettings, *SECTIONS.values(), inherited=True)
def check_study(
    study: str | Path, out: RunLike | None = None, *, preset: str | Path | None = None, **overrides: Any
) -> Check:
    """Take a few questions through every stage, and measure what the rest needs. The work is kept for the study.

    It raises `InputError` if the study cannot run to its end here.

    Args:
        study: A TOML file, or the name of a bundled study.
        out: The run's folder. By default it is under `runs/`.
        preset: A capture preset, by name or as a TOML file.
    """
    plan = StudyPlan(study, out, preset, overrides, _REMAKING)
    return rehearse(plan, plan.request())


def _warn_of_missing_scorers(plan: StudyPlan) -> None:
    """Generation needs no scorer, but hours of it should not pass before the user hears of this."""
    for scorer in builtin_scorers(Context(plan.study.score, plan.study.load, plan.folder.record)):
        try:
            if scorer.scope == "sets":
                scorer.identify()
        except InputError:
            note(f"The scorer of {scorer.name} cannot be found. Only the stages before scoring will succeed.")
