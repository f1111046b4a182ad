"""What running a study would compute, reuse and set aside."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp.interventions.edits import Edit, Intervention
from lotinterp.run.captures import store_for, traces_of
from lotinterp.run.completeness import missing_slots, score_tallies
from lotinterp.run.folder import RunFolder
from lotinterp.run.reading import RunLike
from lotinterp.run.scores import INPUT_HASH, cached_scores
from lotinterp.run.selection import drawn_slots, stored_ids
from lotinterp.run.view import RunView
from lotinterp.settings import StudySettings
from lotinterp.settings.signatures import takes_settings
from lotinterp.stages.score import record_run_scorers
from lotinterp.store.reader import Store
from lotinterp.study.estimating import estimate_study
from lotinterp.study.planning import ModelPlan, StudyPlan
from lotinterp.study.stages import directions
from lotinterp.study.study_file import SECTIONS
from lotinterp.traces import LEADING

Row = tuple[str, str, int, int, int]


@takes_settings(StudySettings, *SECTIONS.values(), inherited=True)
def dry_run(
    study: str | Path, out: RunLike | None = None, *, preset: str | Path | None = None, **overrides: Any
) -> pd.DataFrame:
    """For each stage, how many traces `run_study` would find `new`, have `reused` and `set_aside`. It writes nothing.

    Spare draws are not foreseen. Each trace that is still to be drawn counts as new in the later stages too.

    Args:
        study: A TOML file, or the name of a bundled study.
        out: The run's folder. By default it is under `runs/`.
        preset: A capture preset, by name or as a TOML file.
    """
    # A damaged file counts as missing, since running the study makes it again.
    plan = StudyPlan(study, out, preset, overrides, lambda _: None)
    plan.folder.dry = True
    before = RunView(RunFolder.open_or_new(plan.folder.path, plan.folder.on_damage))
    for model in plan.request():
        _request_waiting(plan, model)
    after = RunView(plan.folder)
    record_run_scorers(after, plan.study.load, plan.users, foresee=any(missing_slots(after).values()))
    rows = [*_traces(before, after), *_activations(before, after), *_scores(before, after)]
    return pd.DataFrame(rows, columns=["stage", "of", "new", "reused", "set_aside"])


def describe(study: str | Path, out: RunLike | None, preset: str | Path | None, overrides: dict[str, Any]) -> str:
    """What `run --dry-run` prints. For a new run, the model and the questions need not be at hand."""
    plan = StudyPlan(study, out, preset, overrides, lambda _: None)
    # Loading them refuses a wrong name, as the run would.
    _ = plan.users
    lines = [f"{plan.folder.path} holds nothing yet, so all is new, and nothing is reused or set aside."]
    if plan.study.traces or RunFolder.exists(plan.folder.path):
        work = dry_run(study, out, preset=preset, **overrides).rename(columns={"set_aside": "set aside"})
        table = work.to_string(index=False, formatters=dict.fromkeys(work.columns[2:], "{:,}".format))
        lines = [f"In {plan.folder.path}, counted in traces:", table]
    if not plan.study.traces:
        needs = estimate_study(study, preset=preset, **overrides)
        counts = dict.fromkeys(("prompts", "traces", "tokens"), "{:,}".format)
        table = needs.to_string(index=False, formatters=counts, float_format="{:,.3f}".format, na_rep="unknown")
        disk = needs[["traces_gb", "activations_gb"]]
        unknown = ", plus the activations of models that cannot be looked up" if disk.isna().any(axis=None) else ""
        totals = f"{needs['traces'].sum():,} traces, {needs['tokens'].sum():,} generated tokens"
        lines += ["", "The whole study:", table, f"At most {totals} and {disk.sum().sum():,.3f} GB of disk{unknown}."]
    return "\n".join(lines)


def _request_waiting(plan: StudyPlan, own: ModelPlan) -> None:
    if not (own.engine and own.model and plan.waiting):
        return
    store = directions(plan, own.model) if plan.study.activations else None
    for name, settings in plan.waiting.items():
        if settings.continues:
            later = plan.continuation(own.engine, name, _traces_to_come(plan, own, plan.source_of(name)))
        else:
            # A direction that is not known yet gives new traces, except at strength 0.
            unknown = Intervention({0: Edit.adding([settings.strength if settings.steer else 1])}, "unknown")
            later = plan.plan(own.engine, name, unknown if store is None else store)
        plan.folder.requests.generation.append(later.request)


def _traces_to_come(plan: StudyPlan, own: ModelPlan, condition: str) -> pd.DataFrame:
    """A condition's traces, with an empty one for each that is still to be drawn."""
    source = next(one for one in own.conditions if one.request.condition == condition)
    empty = pd.DataFrame(
        dict.fromkeys(LEADING, "")
        | source.questions[slot.prompt_hash]
        | {"thinking_language": label, "sample": slot.sample}
        for slot, label in source.request.missing(drawn_slots(plan.folder)).items()
        if slot.sample < source.request.samples
    )
    drawn = RunView(plan.folder).select(*source.request.arm).unscored_traces
    return pd.concat([table for table in (drawn, empty) if len(table)], ignore_index=True)


def _to_draw(run: RunView, model: str | None = None) -> int:
    return len({slot for arm, slots in missing_slots(run).items() if model in (None, arm[0]) for slot in slots})


def _traces(before: RunView, after: RunView) -> Iterator[Row]:
    ids, stored = set(after.unscored_traces["trace_id"]), stored_ids(before.folder)
    imported = {
        trace for source in after.folder.requests.sources for trace in _ids(after.folder, source.table)
    } - stored
    yield (
        "traces",
        "all",
        _to_draw(after) + len(imported),
        len(ids - imported),
        len(set(before.unscored_traces["trace_id"]) - ids),
    )


def _ids(folder: RunFolder, name: str) -> list[str]:
    return [] if (table := folder.table(name)) is None else table["trace_id"].tolist()


def _activations(before: RunView, after: RunView) -> Iterator[Row]:
    def stores(run: RunView) -> dict[str, Store | None]:
        return {own.name: store_for(run.folder, own, traces_of(own, run.unscored_traces)) for own in run.captures}

    earlier = {name: _results(store.traces) for name, store in stores(before).items() if store is not None}
    for request, store in zip(after.captures, stores(after).values(), strict=True):
        wanted, reused, lost = len(traces_of(request, after.unscored_traces)), 0, 0
        if store is not None:
            reused = len(store.trace_ids())
            hashes = earlier.pop(store.path.name, pd.Series())
            lost = int((~hashes.isin(_results(store.traces))).sum())
        coming = _to_draw(after, request.model) if request.traces == "own" else _to_draw(after)
        yield "activations", request.name, wanted - reused + coming, reused, lost
    yield from (("activations", name, 0, 0, len(hashes)) for name, hashes in earlier.items())


def _scores(before: RunView, after: RunView) -> Iterator[Row]:
    def held(run: RunView) -> dict[str, pd.Series]:
        found = {}
        for name, scorer in run.scorers.items() if len(run.unscored_traces) else ():
            rows = run.rows_for(name, scorer)
            found[name] = scorer.folder + _results(rows[rows[INPUT_HASH].isin(cached_scores(run.folder, scorer).index)])
        return found

    earlier, now, tallies = held(before), held(after), {tally.of: tally for tally in score_tallies(after)}
    for name in {**after.scorers, **earlier}:
        missing, done = (tallies[name].missing, tallies[name].done) if name in tallies else (0, 0)
        lost = int((~earlier[name].isin(now.get(name, []))).sum()) if name in earlier else 0
        yield "scores", name, missing + _to_draw(after) * (name in after.scorers), done, lost


def _results(rows: pd.DataFrame) -> pd.Series:
    """A key for each trace's result, which changes with what was read."""
    return rows["trace_id"].astype("str") + rows[INPUT_HASH].astype("str")
