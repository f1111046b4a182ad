"""How much of the work that a run asks for is done."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from lotinterp.run.arms import arms_of
from lotinterp.run.commands import RUN, Command
from lotinterp.run.draws import Draw
from lotinterp.run.folder import Run
from lotinterp.run.scores import SCORE_COLUMN, known_scores, measures_mixing, with_scores, without_scores
from lotinterp.run.stored_traces import generated_traces, usable_by_slot
from lotinterp.run.stores import stores_of
from lotinterp.settings import ScoreSettings
from lotinterp.traces import ARM, text_column


@dataclass(frozen=True)
class Tally:
    stage: str
    of: str
    done: int
    missing: int
    # What does the rest. None where that was a call with Python objects.
    command: Command | None = None


def missing_traces(run: Run) -> Iterator[tuple[Draw, set[str]]]:
    """Each draw, with the slots that it still has to fill."""
    known = usable_by_slot(generated_traces(run), run.section("score").get("include_unfinished", False))
    for draw in run.record.draws:
        yield draw, {draw.slot_id(*slot) for slot in draw.missing(known)}


def trace_tallies(run: Run, traces: pd.DataFrame) -> Iterator[Tally]:
    done = traces.groupby([text_column(traces, name) for name in ARM], sort=False).size().to_dict()
    missing: dict[tuple[str, str], set[str]] = {arm: set() for arm in done}
    commands, known = {}, run.record.commands
    for draw, slots in missing_traces(run):
        missing.setdefault(arm := (draw.model, draw.condition), set()).update(slots)
        if slots:
            commands[arm] = known.get(f"traces {draw.key}") or known.get("study")
    for arm, slots in missing.items():
        yield Tally("traces", ", ".join(filter(None, arm)), done.get(arm, 0), len(slots), commands.get(arm))
    # A condition that waits for its direction has asked for no traces yet.
    names = run.section("conditions") if "study" in known else {}
    arms = {(draw.model, name) for draw in run.record.draws if draw.condition in names for name in names}
    if waiting := len(arms - missing.keys()):
        yield Tally("conditions", "of the study", len(arms) - waiting, waiting, known["study"])


def activation_tallies(run: Run, traces: pd.DataFrame) -> Iterator[Tally]:
    kinds = {key.partition(" "): command for key, command in run.record.commands.items()}
    dumps = {name: command for (kind, _, name), command in kinds.items() if kind == "activations"}
    models, study = text_column(traces, "model"), run.record.commands.get("study")
    stores = stores_of(run, traces)
    for store in stores:
        # As dump does: a model's own traces, or else all.
        own = traces[models == store.manifest.model] if (models == store.manifest.model).any() else traces
        done = len(store.of(own).checked(run.on_damage).trace_ids())
        yield Tally("activations", store.path.name, done, len(own) - done, dumps.get(store.path.name, study))
    command = None if stores else next(reversed(dumps.values()), None)
    if run.settings.get("activations") and run.settings.get("model"):
        command = study
        # A study of prompts captures what it drew, unless that was behind a chat endpoint.
        drawn = [draw.model for draw in run.record.draws if "model_identity" in draw.settings]
        models = models if run.settings.get("traces") else models[models.isin(drawn)]
    captured = [model for store in stores for model in text_column(store.traces, "model").unique()]
    for model, count in models[~models.isin(captured)].value_counts(sort=False).items() if command else ():
        yield Tally("activations", str(model), 0, count, command)


def score_tallies(run: Run, traces: pd.DataFrame) -> Iterator[Tally]:
    if traces.empty:
        return
    if "fluency" in run.record.scorers:
        drawn = traces[text_column(traces, "model").isin([draw.model for draw in run.record.draws])]
        generating = [value for key, value in run.record.commands.items() if key.startswith(("study", "traces"))]
        yield _of_traces(run, drawn, "fluency", next(reversed(generating), None))
    if "score" not in run.settings:
        return
    settings, command = ScoreSettings.parse(run.section("score")), Command.of("score", RUN)
    yield _of_traces(run, traces, "languages", command)
    members = pd.concat(arm.members(settings) for arm in arms_of(run, traces))
    for metric in settings.metrics if len(members) else []:
        if metric in SCORE_COLUMN:
            known = known_scores(run, traces, metric, settings.choice(metric))
            missing = int(with_scores(members, known, metric)[SCORE_COLUMN[metric]].isna().sum())
            yield Tally("scores", metric, len(members) - missing, missing, command)
        elif metric == "quality":
            yield _of_traces(run, traces[traces["trace_id"].isin(members["trace_id"])], metric, command)
    if measures_mixing(settings, traces):
        yield _of_traces(run, traces, "lines", command)


def _of_traces(run: Run, traces: pd.DataFrame, kind: str, command: Command | None) -> Tally:
    missing = len(without_scores(run, traces, kind))
    return Tally("scores", kind, len(traces) - missing, missing, command)
