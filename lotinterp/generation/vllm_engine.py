"""Generation on vLLM, in this process."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count, islice
from typing import Any

import torch

from lotinterp.errors import InputError
from lotinterp.formats import Sampling
from lotinterp.generation.engine import Dialogue, Needs, Request, Tick, Trace, advance
from lotinterp.generation.vllm_requests import PLUGIN, mask_arguments, sampling_fields
from lotinterp.models.devices import free_memory
from lotinterp.models.hub import only_cached
from lotinterp.models.model import Model


class VllmEngine:
    def __init__(self, llm: Any, model: Model) -> None:
        self.llm, self._end_ids = llm, model.chat.end_ids
        self._numbers = count()

    def run(self, dialogues: Iterable[Dialogue], sampling: Sampling, tick: Tick) -> Iterator[Trace]:
        from vllm import SamplingParams
        from vllm.sampling_params import RequestOutputKind

        engine, waiting = self.llm.llm_engine, iter(dialogues)
        # With no long queue, an answer starts while its thinking is still in the prefix cache.
        most = engine.vllm_config.scheduler_config.max_num_seqs
        running: dict[str, Dialogue] = {}

        def submit(dialogue: Dialogue, request: Request) -> None:
            fields = sampling_fields(request, sampling, self._end_ids)
            params = SamplingParams(
                **fields, extra_args=mask_arguments(request), output_kind=RequestOutputKind.FINAL_ONLY
            )
            key = f"lotinterp-{next(self._numbers)}"
            engine.add_request(key, {"type": "token", "prompt_token_ids": request.ids}, params)
            running[key] = dialogue

        while True:
            for dialogue in islice(waiting, most - len(running)):
                submit(dialogue, next(dialogue))
            if not running:
                return
            tokens = 0
            for output in engine.step():
                (completion,) = output.outputs
                if completion.finish_reason not in ("stop", "length"):
                    raise RuntimeError(f"vLLM ended a request early: {completion.finish_reason}.")
                tokens += len(completion.token_ids)
                dialogue = running.pop(output.request_id)
                outcome = advance(dialogue, list(completion.token_ids))
                if isinstance(outcome, Request):
                    submit(dialogue, outcome)
                else:
                    yield outcome
            tick(tokens)


@contextmanager
def open_vllm(model: Model, needs: Needs, batch_size: int | None, options: dict[str, Any]) -> Iterator[VllmEngine]:
    """Start vLLM, and give all its memory back afterwards."""
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    try:
        from vllm import LLM
    except ImportError as error:
        raise InputError("The vllm engine is not installed. In the checkout, run: pip install '.[vllm]'") from error
    if model.source is None:
        raise InputError("vLLM loads a model by its name or folder, and cannot take a loaded one.")
    # vLLM's `auto` follows the checkpoint, which on a CPU may mean emulated bfloat16.
    on_cpu = model.settings.dtype == "auto" and not torch.cuda.device_count()
    arguments = {
        "revision": model.source.revision,
        "dtype": "float32" if on_cpu else model.settings.dtype,
        "trust_remote_code": model.settings.trust_remote_code,
        "enable_prefix_caching": True,
        "max_model_len": needs.context_length,
        **({"max_num_seqs": batch_size} if batch_size else {}),
        **options,
    }
    if needs.masks:
        arguments["logits_processors"] = [*options.get("logits_processors", []), PLUGIN]
    try:
        # Given a name, vLLM would ask the hub for it.
        llm = LLM(str(model.source.folder) if only_cached(model.name) else model.name, **arguments)
    except (TypeError, ValueError) as error:
        raise InputError(f"vLLM refuses its options: {' '.join(str(error).split())[:400]}") from error
    try:
        needs.check_context(llm.llm_engine.model_config.max_model_len, "vLLM's max_model_len")
        yield VllmEngine(llm, model)
    finally:
        llm.llm_engine.engine_core.shutdown()
        del llm
        free_memory()
