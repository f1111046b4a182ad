"""Filling a study's store during generation. What cannot be captured exactly there is left to the dump stage."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any

import pandas as pd

from lotinterp.capture.positions import MOST_KEPT
from lotinterp.capture.sequences import lay_out
from lotinterp.files import SAVE_EVERY_SECONDS
from lotinterp.generation.engine import Dialogue, Request, Trace, advance
from lotinterp.models.model import Model
from lotinterp.run.captures import stored_rows
from lotinterp.run.folder import RunFolder
from lotinterp.settings import CaptureSettings, Role
from lotinterp.stages.dump import capture_request
from lotinterp.stages.generation_plan import GenerationPlan
from lotinterp.store.inputs import input_hashes
from lotinterp.traces import LOOP

if TYPE_CHECKING:
    from lotinterp.capture.running_means import Accumulator, RunningMean


def can_capture_inline(settings: CaptureSettings) -> bool:
    """Generation sees each thinking token once, after the prompt and the prefix."""
    others = settings.model_dump(include=CaptureSettings.with_role(Role.SECOND_PASS), exclude_defaults=True)
    return not others and (settings.lens_positions or 0) <= MOST_KEPT


class InlineCapture:
    def __init__(
        self,
        folder: RunFolder,
        model: Model,
        settings: CaptureSettings,
        save_traces: Callable[[], None],
        stack: ExitStack,
    ) -> None:
        self._folder, self._model, self._settings = folder, model, settings
        self._save_traces, self._stack = save_traces, stack
        self._finished: "list[tuple[Trace, RunningMean]]" = []
        self._shown: set[tuple[str, str]] = set()
        self._saved_at, self._stored = monotonic(), 0

    @cached_property
    def _accumulator(self) -> "Accumulator":
        from lotinterp.capture.running_means import Accumulator
        from lotinterp.capture.writing import Capture

        model, settings = self._model, self._settings
        request = capture_request(model, settings, "own")
        path = self._folder.path / "activations" / request.name
        return Accumulator(lambda: model.decoder, lambda: Capture(model, settings, path, request.settings, 2**31))

    @cached_property
    def _already_stored(self) -> set[str]:
        """A trace that is drawn again, after its file was damaged, may still have its activations."""
        stored = stored_rows(self._folder, capture_request(self._model, self._settings, "own"))
        return set() if stored is None else stored.trace_ids()

    @cached_property
    def _writer(self) -> Any:
        return self._stack.enter_context(self._accumulator.capture.writer())

    def watched(self, dialogue: Dialogue, plan: GenerationPlan) -> Dialogue:
        from lotinterp.capture.running_means import RunningMean

        first = next(dialogue)
        # The store holds the model's own reading of a trace, so edited states are not captured here.
        running = RunningMean(
            self._accumulator,
            len(first.ids),
            len(first.ids) + first.max_tokens * (first.edited is None),
            sum(first.ids),
        )
        written = yield replace(first, watch=running)
        outcome = advance(dialogue, written)
        if isinstance(outcome, Request):
            # Where the budget ended the thinking, its last token has yet to be fed.
            goes_on = len(written) == first.max_tokens and outcome.ids[: running.end] == first.ids + written
            outcome = advance(dialogue, (yield replace(outcome, watch=running if goes_on else None)))
        assert not isinstance(outcome, Request)
        if outcome["finish"] == LOOP or outcome["trace_id"] in self._already_stored:
            return outcome
        # The first of each language goes through capture, which keeps examples of top tokens.
        languages = outcome["thinking_language"], outcome["input_language"]
        for_example = self._settings.lens and languages not in self._shown
        self._shown.add(languages)
        thinking = outcome["token_ids"][outcome["thinking_start"] : outcome["thinking_end"]].tolist()
        if running.tokens == thinking and outcome["thinking"].strip() and not for_example:
            self._finished.append((plan.facts.loc[outcome["prompt_hash"]].to_dict() | outcome, running))
        return outcome

    def save(self, *, only_if_due: bool = True) -> None:
        if not self._finished or (only_if_due and monotonic() - self._saved_at < SAVE_EVERY_SECONDS):
            return
        import torch

        # A store holds no trace that its run lacks.
        self._save_traces()
        finished, self._finished, self._saved_at = self._finished, [], monotonic()
        traces = pd.DataFrame([trace for trace, _ in finished])
        traces = traces.assign(source_row=self._stored + traces.index, input_hash=input_hashes(traces))
        rows, _ = lay_out(traces, self._model.chat, self._settings)
        sums = [finished[row][1] for row in rows.index]
        self._stored += len(traces)
        means = torch.stack([running.total / len(running.tokens) for running in sums if running.total is not None])
        self._accumulator.capture.add(
            self._writer, rows, {"means": means.cpu().numpy()}, self._accumulator.read_lens(sums)
        )
        self._writer.commit()


@contextmanager
def inline_capture(
    folder: RunFolder, model: Model | None, settings: CaptureSettings | None, save_traces: Callable[[], None]
) -> Iterator[InlineCapture | None]:
    if model is None or settings is None or not can_capture_inline(settings):
        yield None
        return
    with ExitStack() as stack:
        inline = InlineCapture(folder, model, settings, save_traces, stack)
        try:
            yield inline
        finally:
            inline.save(only_if_due=False)
