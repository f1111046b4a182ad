"""A rehearsal: a few questions go through every stage, so that a study fails in its first minutes or not at all."""

import resource
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from lotinterp.analysis.results import ArmResults
from lotinterp.cluster.partition import WorkPartition
from lotinterp.errors import InputError, ServerError
from lotinterp.generation.token_engine import TokenEngine
from lotinterp.progress import counted, timing
from lotinterp.report.page import compare_runs
from lotinterp.run.completeness import missing_slots
from lotinterp.run.view import RunView
from lotinterp.sets import set_labels
from lotinterp.stages.score import record_run_scorers, score_run
from lotinterp.study.planning import ModelPlan, StudyPlan
from lotinterp.study.stages import refuse_what_cannot_be_captured, run_model

# Enough traces to fill an engine's batch, so that the measured rate is the study's.
_TRACES, _FEWEST_QUESTIONS = 256, 2
# A check takes at most this share of a study's questions.
_MOST_SHARE = 0.1
_LARGE_JOB_TRACES = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What a check found. Printing it gives a summary.

    Attributes:
        traces: By model, condition and language: the traces, and the percentages that closed their thinking, that
            finished, and whose thinking is in the language asked for.
        seconds: For each stage, the time that the rest of the study will need.
        disk_gb: What the rest of the study will write.
        memory_gb: The main memory that the whole study will need.
    """

    lines: list[str]
    traces: pd.DataFrame = field(default_factory=pd.DataFrame)
    seconds: dict[str, float] = field(default_factory=dict)
    disk_gb: float = 0.0
    memory_gb: float = 0.0

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def is_large(plan: StudyPlan) -> bool:
    return sum(map(len, missing_slots(RunView(plan.folder)).values())) >= _LARGE_JOB_TRACES


def rehearse(plan: StudyPlan, models: list[ModelPlan]) -> Check:
    try:
        return _rehearse(plan, models)
    except ServerError as error:
        raise InputError(str(error)) from error


def _rehearse(plan: StudyPlan, models: list[ModelPlan]) -> Check:
    folder, load = plan.folder, plan.study.load
    refuse_what_cannot_be_captured(plan, models)
    _refuse_missing_scorers(plan)
    open_work = _open_work(plan, models)
    chosen = _spread(open_work["question_id"].value_counts(sort=False))
    is_chosen = open_work["question_id"].isin(chosen)
    partition = WorkPartition(questions=frozenset(chosen), prompts=frozenset(open_work["prompt_hash"][is_chosen]))
    before = _bytes_of_results(folder.path)
    with timing() as seconds:
        for model in models:
            run_model(plan, model, partition)
        folder.save()
        score_run(RunView(folder), load, plan.users, partition)
    run = RunView(folder)
    with TemporaryDirectory() as elsewhere:
        compare_runs([run], elsewhere)

    scale = (~is_chosen).sum() / max(1, is_chosen.sum())
    left = {stage: own * scale for stage, own in seconds.items()}
    disk_gb = (_bytes_of_results(folder.path) - before) * scale / 1e9
    if disk_gb > (free_gb := shutil.disk_usage(folder.path).free / 1e9):
        raise InputError(f"The study needs about {disk_gb:,.1f} GB more in {folder.path}, which has {free_gb:,.1f} GB.")
    to_come = sum(map(len, missing_slots(run).values()))
    memory_gb = (_peak_bytes() + to_come * run.traces.memory_usage(deep=True).sum() / len(run.traces)) / 1e9
    table = pd.concat(map(_how_traces_went, run.arms), ignore_index=True)
    varying = table.drop(columns=[name for name in ("model", "condition") if table[name].nunique() == 1])
    lines = [
        *(line for model in models for line in _prompt_lines(model)),
        f"{counted(len(chosen), 'question')} went through every stage. The run's traces so far, in %:",
        varying.to_string(index=False, float_format="{:.0f}".format, na_rep="-"),
        *([f"Not checked, since they wait for another condition: {', '.join(plan.waiting)}."] if plan.waiting else []),
        "",
        f"At these rates the rest takes {_duration(sum(left.values()))} in one process, besides loading models.",
        *(f"  {stage}: {_duration(own)}" for stage, own in left.items()),
        f"It writes {disk_gb:,.2f} GB ({free_gb:,.0f} GB are free), and needs {memory_gb:,.1f} GB of main memory.",
        *_gpu_lines(),
    ]
    return Check(lines, table, left, disk_gb, memory_gb)


def _refuse_missing_scorers(plan: StudyPlan) -> None:
    """Before anything is generated. Looking them up loads no weights."""
    foresee = any(missing_slots(run := RunView(plan.folder)).values())
    scorers, errors = record_run_scorers(run, plan.study.load, plan.users, foresee=foresee)
    if errors:
        raise errors[0]
    for scorer in scorers:
        scorer.check()


def _open_work(plan: StudyPlan, models: list[ModelPlan]) -> pd.DataFrame:
    """A row for each trace that is still to be drawn or, in a study of imported traces, for each trace."""
    if plan.study.traces:
        return RunView(plan.folder).unscored_traces[["question_id"]].assign(prompt_hash="")
    slots = {slot for own in missing_slots(RunView(plan.folder)).values() for slot in own}
    ids = {
        key: row["question_id"] for model in models for own in model.conditions for key, row in own.questions.items()
    }
    hashes = pd.Series([slot.prompt_hash for slot in slots], dtype=pd.CategoricalDtype(list(ids))).sort_values()
    return pd.DataFrame({"prompt_hash": hashes.astype("str"), "question_id": hashes.astype("str").map(ids)})


def _spread(traces: pd.Series) -> list[str]:
    """Questions from all over the set, which may be sorted by difficulty or subject."""
    if traces.empty:
        return []
    wanted = max(_FEWEST_QUESTIONS, min(_TRACES / traces.mean(), _MOST_SHARE * len(traces)))
    parts = np.array_split(traces.index.to_numpy(), min(len(traces), round(wanted)))
    return [part[len(part) // 2] for part in parts]


def _prompt_lines(model: ModelPlan) -> Iterator[str]:
    if not (engine := model.engine) or not model.conditions:
        return
    prompt, control = next(model.conditions[0].jobs())
    request = next(engine.dialogue(prompt, control, 0, engine.sampling({})))
    if isinstance(engine, TokenEngine):
        yield f"{engine.model.describe_format()}\nIts first prompt is exactly:"
        yield f"  {engine.model.chat.decode(request.ids)!r}\n"
    else:
        yield f"{engine.name} applies its own chat template. Its first request is:\n  {request!r}\n"


def _how_traces_went(arm: RunView) -> pd.DataFrame:
    traces, compliance = arm.traces, ArmResults(arm).compliance
    groups = set_labels(traces, arm.language_column).rename("language")
    closed = (traces["finish"] == "stop") | ((traces["finish"] == "length") & (traces["answer"] != ""))
    shares = pd.DataFrame({"closed_thinking": closed, "finished": traces["finish"] == "stop"}).groupby(groups)
    table = 100 * shares.mean().reindex(groups.unique())
    table.insert(0, "traces", shares.size())
    table["kept_to_language"] = np.nan if compliance is None else compliance["thinking"]
    return table.reset_index().assign(**arm.chosen)[[*arm.chosen, "language", *table]]


def _bytes_of_results(run: Path) -> int:
    files = (path for name in ("traces", "activations", "scores") for path in (run / name).rglob("*"))
    return sum(path.stat().st_size for path in files if path.suffix in (".parquet", ".h5"))


def _peak_bytes() -> int:
    # Linux counts in kB, and macOS in bytes.
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _gpu_lines() -> Iterator[str]:
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        peak = max(map(torch.cuda.max_memory_reserved, range(torch.cuda.device_count())))
        yield f"This process used at most {peak / 1e9:,.1f} GB of a GPU. vLLM takes its own share, and returns it."


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"
