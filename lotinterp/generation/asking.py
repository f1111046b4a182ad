"""Putting plain questions to a model, such as a judge or a translator, on any engine."""

from collections.abc import Callable, Generator, Hashable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from lotinterp.errors import InputError
from lotinterp.generation.controls import Control
from lotinterp.generation.engine import Engine, Trace
from lotinterp.generation.failures import ERROR, PromptRefused, guarded, unless_all_fail
from lotinterp.hashing import hashed_seed
from lotinterp.progress import GenerationProgress, note, progress_bar


def ask[Key: Hashable](
    engine: Engine, prompts: Mapping[Key, str], budget: int, description: str, while_waiting: Callable[[], None]
) -> Iterator[tuple[Key, str, bool]]:
    """For each prompt as it is finished: its key, the answer, and whether the model ended that by itself."""
    control = Control(budget, budget)
    engine.check((prompt, control) for prompt in prompts.values())
    sampling = engine.sampling({})
    # Greedy where that is possible, except for a reasoning model, which it sends into loops.
    if not (engine.model and engine.model.format_is_known and engine.model.format.marker):
        with suppress(InputError):
            sampling = engine.sampling({"temperature": 0.0})

    def dialogue(key: Key) -> Generator[Any, Any, Trace]:
        trace = yield from engine.dialogue(prompts[key], control, hashed_seed(prompts[key]), sampling)
        return trace | {"key": key}

    with engine.open() as serve, progress_bar(description, len(prompts), "prompts") as bar:
        progress = GenerationProgress(bar, 2 * budget)

        def tick(tokens: int) -> None:
            progress.add_tokens(tokens)
            while_waiting()

        # A refusal would come again, and stands as an empty answer. Any other failure is left for the next command.
        empty = {"answer": "", "finish": "length"}
        dialogues = (
            guarded(dialogue(key), empty | {"key": key, "prompt": prompts[key]}, PromptRefused) for key in prompts
        )
        for trace in unless_all_fail(serve(dialogues, tick), has_worked=False):
            if ERROR in trace:
                note(f"{description}: no answer to one prompt. {trace[ERROR]}")
            # A plain model's reply that ran past the budget has its start in the thinking.
            plain_and_cut = trace["finish"] in ("budget", "loop") and engine.model and not engine.model.format_is_known
            answer = f"{trace['thinking']} {trace['answer']}".strip() if plain_and_cut else trace["answer"]
            yield trace["key"], answer, trace["finish"] == "stop"
            progress.finish_one()
