"""Drawing the traces that a run lacks, for `generate` and `run` alike."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Self

from lotinterp.cluster.partition import WHOLE, WorkPartition
from lotinterp.errors import InputError
from lotinterp.generation.engine import Dialogue, Engine
from lotinterp.generation.failures import ERROR, guarded, unless_all_fail
from lotinterp.progress import GenerationProgress, counted, note, progress_bar
from lotinterp.run import failures
from lotinterp.run.folder import RunFolder
from lotinterp.run.parts import compact_parts, part_writer
from lotinterp.run.requests import DEFAULT_CONDITION, Slot
from lotinterp.run.selection import drawn_slots, failures_in_force, includes_unfinished
from lotinterp.sets import is_usable
from lotinterp.settings import CaptureSettings
from lotinterp.stages.generation_plan import GenerationPlan
from lotinterp.stages.inline_capture import InlineCapture, inline_capture

# So many unusable traces, on so many prompts, and no usable one, show that the settings are at fault.
_HOPELESS_TRACES, _HOPELESS_PROMPTS = 32, 3
# For each slot to fill, the first plan that wants it, and its thinking language there.
_Draws = dict[Slot, tuple[GenerationPlan, str]]


def draw_missing(
    folder: RunFolder,
    engine: Engine,
    plans: Sequence[GenerationPlan],
    capture: CaptureSettings | None = None,
    partition: WorkPartition = WHOLE,
) -> None:
    """Start the engine once, and only if something is missing. A trace that several plans share is drawn once.

    With `capture`, activations are taken during generation where that is exact.
    """
    own, usable = partition.groups(folder.requests.generation), dict[Slot, bool]()

    def missing(plan: GenerationPlan) -> list[tuple[Slot, str]]:
        return [(slot, label) for slot, label in plan.request.missing(usable).items() if own.get(slot[:2], True)]

    def unfinished() -> list[GenerationPlan]:
        usable.update(drawn_slots(folder, with_failures=not engine.settings.retry_failed))
        return list(filter(missing, plans))

    if left := partition.left(unfinished):
        folder.require_writable()
        for plan in left:
            engine.check(plan.jobs())
        _draw(folder, engine, left, capture, usable, missing, _EarlyStop(folder, plans, usable))
    else:
        note("Generating: nothing is missing.")
    if not partition.is_shard:
        compact_parts(folder.path / "traces", "generated-*.parquet", "settings_hash")
    if text := failures.failure_note(failures_in_force(folder, [plan.request for plan in plans])):
        note(text)


class _EarlyStop:
    """Stops a study of diversity in which no trace is usable, before all are drawn and then drawn again as spares."""

    def __init__(self, folder: RunFolder, plans: Sequence[GenerationPlan], usable: Mapping[Slot, bool]) -> None:
        recipes = {recipe for plan in plans for recipe in plan.request.recipes.values()}
        self._request = plans[0].request
        self._unusable = [slot for slot in drawn_slots(folder, with_failures=False) if slot.settings_hash in recipes]
        self.has_traces = bool(self._unusable)
        self.is_settled = self._request.most_samples == self._request.samples or any(map(usable.get, self._unusable))

    def add(self, slot: Slot, is_usable: bool) -> None:
        self.has_traces = True
        if not self.is_settled:
            self.is_settled = is_usable
            self._unusable.append(slot)
            self._check(self._unusable_of_first, _HOPELESS_PROMPTS)

    def check_before_spares(self) -> None:
        self._check(self._unusable, fewest_prompts=1)

    @property
    def _unusable_of_first(self) -> list[Slot]:
        """Another condition may have a small budget on purpose, and its traces then finish before all others."""
        recipes = set(self._request.recipes.values())
        return [slot for slot in self._unusable if slot.settings_hash in recipes]

    def _check(self, unusable: list[Slot], fewest_prompts: int) -> None:
        if self.is_settled or len(unusable) < _HOPELESS_TRACES:
            return
        if len({slot.prompt_hash for slot in unusable}) >= fewest_prompts:
            budgets = {name: self._request.settings[f"max_{name}_tokens"] for name in ("thinking", "answer")}
            raise InputError(
                f"None of the first {counted(len(unusable), 'trace')} of {self._request.model} closed its "
                "thinking and ended its answer, so there is no diversity to measure. They are saved: read some with "
                f"lot.read_traces. Raise --max-thinking-tokens ({budgets['thinking']:,}) or --max-answer-tokens "
                f"({budgets['answer']:,}), or name the model's --thinking-format. For a model that never closes its "
                "thinking, --include-unfinished scores the answers that follow a forced close."
            )


def _draw(
    folder: RunFolder,
    engine: Engine,
    plans: Sequence[GenerationPlan],
    capture: CaptureSettings | None,
    usable: dict[Slot, bool],
    missing: Callable[[GenerationPlan], list[tuple[Slot, str]]],
    early_stop: _EarlyStop,
) -> None:
    """All conditions share one queue, so that the engine is not left idle by the slowest trace of each."""

    def all_missing() -> _Draws:
        draws: _Draws = {}
        for plan in plans:
            for slot, label in missing(plan):
                draws.setdefault(slot, (plan, label))
        return draws

    draws, condition = all_missing(), plans[0].request.condition
    suffix = "" if len(plans) > 1 or condition == DEFAULT_CONDITION else f" {condition}"
    with (
        engine.open() as serve,
        part_writer(folder.path / "traces", "generated") as writer,
        part_writer(folder.path / "failures") as failure_writer,
        inline_capture(folder, engine.model, capture, writer.save) as inline,
        progress_bar(f"Generating{suffix}", len(draws), "traces") as bar,
    ):
        folder.begin_work()
        progress = GenerationProgress(bar, fmean(plan.budget for plan, _ in draws.values()))

        def tick(tokens: int) -> None:
            progress.add_tokens(tokens)
            # A finished trace must not wait for the next one, which can be minutes away.
            writer.add([])
            if inline:
                inline.save()

        while draws:
            if all(slot.sample >= plan.request.samples for slot, (plan, _) in draws.items()):
                early_stop.check_before_spares()
            queue = _Queue(inline, progress)
            queue.extend(draws)
            for trace in unless_all_fail(serve(queue, tick), has_worked=early_stop.has_traces):
                slot = Slot._make(trace[name] for name in Slot._fields)
                usable[slot] = is_usable(trace["answer"], trace["finish"], includes_unfinished(folder))
                progress.finish_one()
                if ERROR in trace:
                    row = trace | {"cause": str(trace[ERROR])}
                    failure_writer.add([{name: row[name] for name in failures.COLUMNS}])
                else:
                    writer.add([trace])
                    early_stop.add(slot, usable[slot])
                # A spare draw starts at once, or each round of them would wait for the slowest trace.
                if not usable[slot] and early_stop.is_settled:
                    queue.replace(slot, usable)
            draws = all_missing()


class _Queue:
    """An iterator of dialogues that can grow after it has run dry.

    Each gives its trace or, if a request failed, its question with the error and an empty answer.
    """

    def __init__(self, inline: InlineCapture | None, progress: GenerationProgress) -> None:
        self._inline, self._progress = inline, progress
        self._draws: _Draws = {}
        self._waiting = deque[Slot]()
        progress.expect_no_more()

    def extend(self, draws: _Draws) -> None:
        new = {slot: draw for slot, draw in draws.items() if slot not in self._draws}
        self._draws |= new
        self._waiting += new
        self._progress.expect_more(len(new))

    def replace(self, slot: Slot, usable: Mapping[Slot, bool]) -> None:
        plan, label = draw = self._draws[slot]
        self.extend({own: draw for own in plan.slots_of(label, slot.prompt_hash, usable) if own not in usable})

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Dialogue:
        if not self._waiting:
            raise StopIteration
        plan, label = self._draws[slot := self._waiting.popleft()]
        dialogue = plan.dialogue(slot, label)
        facts = plan.questions[slot.prompt_hash] | slot._asdict() | {"answer": "", "finish": ""}
        return guarded(self._inline.watched(dialogue, plan) if self._inline else dialogue, facts)
