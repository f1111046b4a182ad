"""A vLLM that this process has started, and the requests that are sent to it."""

import os
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing, contextmanager
from functools import partial
from itertools import count
from typing import Any

from anyio.from_thread import BlockingPortal, start_blocking_portal

from lotinterp.errors import InputError, ServerError, first_line
from lotinterp.generation.concurrency import Lane, serve_concurrently
from lotinterp.generation.engine import Dialogue, Needs, Request, Tick, Trace
from lotinterp.generation.gpu_layout import gpu_memories, parallel_arguments
from lotinterp.generation.vllm_edits import EDITS, TOP_TOKENS, WORKER, EditsDoNotWork, EditTable, cache_salt
from lotinterp.generation.vllm_requests import PLUGIN, STREAM_INTERVAL, mask_arguments, sampling_fields
from lotinterp.loops import LoopDetector
from lotinterp.models.devices import free_memory
from lotinterp.models.hub import only_cached
from lotinterp.models.model import Model
from lotinterp.progress import counted, note

_HYBRID_SEQUENCES = 128


class RunningVllm:
    def __init__(self, llm: Any, portal: BlockingPortal, model: Model, edits: EditTable | None) -> None:
        self.llm, self.portal, self._chat, self._edits = llm, portal, model.chat, edits
        self._replicas, self._numbers = llm.vllm_config.parallel_config.data_parallel_size, count()
        # vLLM stops at a token at once, and at a text only after some more tokens.
        marker = model.chat.continuation(model.format.marker)
        self._marker_ids = set(marker) if len(marker) == 1 and marker[0] in model.chat.vocabulary.special else set()
        self._closing_tokens = len(model.chat.continuation(model.format.before)) + 1 if self._marker_ids else None

    def serve(self, dialogues: Iterable[Dialogue], tick: Tick) -> Iterator[Trace]:
        # With no long queue, an answer starts while its thinking is still in the prefix cache.
        lanes = self.llm.vllm_config.scheduler_config.max_num_seqs * self._replicas
        return serve_concurrently(self.portal, dialogues, self._ask, tick, lanes)

    async def _ask(self, request: Request, lane: Lane) -> list[int]:
        ids: list[int] = []
        detector = LoopDetector()
        fields = sampling_fields(request, self._chat.end_ids | (self._marker_ids if request.stop else set()))
        # Closing the stream aborts the request.
        async with aclosing(self._outputs(request, fields, lane.number % self._replicas)) as outputs:
            async for output in outputs:
                ids += output.token_ids
                lane.count(len(output.token_ids))
                if request.stops_loops and detector.find(ids):
                    break
        return ids

    async def _outputs(self, request: Request, fields: dict[str, Any], replica: int) -> AsyncGenerator[Any]:
        from vllm.sampling_params import RequestOutputKind, SamplingParams
        from vllm.v1.engine.exceptions import EngineDeadError, EngineGenerateError

        extra: dict[str, Any] = mask_arguments(request) or {}
        prompt: dict[str, Any] = {"type": "token", "prompt_token_ids": request.ids}
        if request.edited:
            assert self._edits
            extra[EDITS] = self._edits.argument(request.edited)
            block_size = self.llm.vllm_config.cache_config.block_size
            prompt["cache_salt"] = cache_salt(request, self._closing_tokens, block_size)
        params = SamplingParams(
            **fields, extra_args=extra, output_kind=RequestOutputKind.DELTA, stream_interval=STREAM_INTERVAL
        )
        stream = self.llm.generate(prompt, params, f"lotinterp-{next(self._numbers)}", data_parallel_rank=replica)
        try:
            async with aclosing(stream):
                async for output in stream:
                    (completion,) = output.outputs
                    if completion.finish_reason not in (None, "stop", "length"):
                        raise ServerError(f"vLLM ended a request early: {completion.finish_reason}.")
                    yield completion
        except (EngineDeadError, EngineGenerateError) as error:
            raise ServerError("vLLM has stopped, and its log above has the cause.") from error

    async def install_edits(self, edits: EditTable) -> None:
        async def top_tokens(replica: int, request: Request) -> list[set[int]]:
            fields = {"max_tokens": request.max_tokens, "temperature": 0, "ignore_eos": True, "logprobs": TOP_TOKENS}
            return [set(step) async for output in self._outputs(request, fields, replica) for step in output.logprobs]

        try:
            await self.llm.collective_rpc("load_edits", args=(edits.to_bytes(),))
            for replica in range(self._replicas):
                await edits.prove(partial(top_tokens, replica))
        except EditsDoNotWork:
            raise
        except Exception as error:
            # A worker's error arrives as a bare Exception.
            raise EditsDoNotWork("its worker failed, and its log above has the cause") from error


def vllm_arguments(model: Model, needs: Needs, batch_size: int | None, options: dict[str, Any]) -> dict[str, Any]:
    if model.has_adapter:
        raise InputError(
            f"{model.name} is a PEFT adapter, which the vllm engine does not apply. Merge it into its base, serve it "
            "with `vllm serve --enable-lora` and use --engine openai, or use --engine transformers."
        )
    if model.source is None:
        raise InputError("vLLM loads a model by its name or folder, and cannot take a loaded one.")
    memories = gpu_memories()
    # A hybrid model keeps a state for each sequence, and vLLM refuses to start if its default number do not fit.
    is_hybrid = "linear_attention" in (getattr(model.config.get_text_config(), "layer_types", None) or [])
    batch_size = batch_size or (_HYBRID_SEQUENCES if is_hybrid else None)
    arguments = {
        # Given a name, vLLM would ask the hub for it.
        "model": str(model.source.folder) if only_cached(model.name) else model.name,
        "revision": model.source.revision,
        # vLLM's `auto` follows the checkpoint, which on a CPU may mean emulated bfloat16.
        "dtype": "float32" if model.settings.dtype == "auto" and not memories else model.settings.dtype,
        "trust_remote_code": model.settings.trust_remote_code,
        "enable_prefix_caching": True,
        "disable_log_stats": True,
        "max_model_len": needs.context_length,
        **({"max_num_seqs": batch_size} if batch_size else {}),
        **parallel_arguments(model, needs.context_length, options, memories),
        **options,
    }
    if needs.masks:
        arguments["logits_processors"] = [*options.get("logits_processors", []), PLUGIN]
    if len(memories) > 1 and "data_parallel_size" in arguments:
        replicas, width = arguments["data_parallel_size"], arguments.get("tensor_parallel_size", 1)
        note(f"vLLM runs {counted(replicas, 'replica')} on {counted(width, 'GPU')} each, of {len(memories)} GPUs.")
    return arguments


async def _start(arguments: dict[str, Any]) -> Any:
    try:
        from vllm import AsyncEngineArgs
        from vllm.usage.usage_lib import UsageContext
        from vllm.v1.engine.async_llm import AsyncLLM
    except ImportError as error:
        raise InputError("The vllm engine is not installed. In the checkout, run: pip install '.[vllm]'") from error
    try:
        # The context gives the batch sizes of offline work.
        return AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments), usage_context=UsageContext.LLM_CLASS)
    except (TypeError, ValueError) as error:
        raise InputError(f"vLLM refuses its options: {' '.join(str(error).split())[:400]}") from error
    except RuntimeError as error:
        if arguments.get("worker_cls") == WORKER:
            raise EditsDoNotWork("it did not start with our worker, and its log above has the cause") from error
        raise InputError(
            f"vLLM did not start, and its log above has the cause: {first_line(error)[:200]} If memory is short, "
            "lower --batch-size or the token budgets, or spread the model over all GPUs with --device-map auto."
        ) from error


@contextmanager
def open_vllm(model: Model, needs: Needs, batch_size: int | None, options: dict[str, Any]) -> Iterator[RunningVllm]:
    """Start vLLM, and give all its memory back afterwards."""
    os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    arguments, edits = vllm_arguments(model, needs, batch_size, options), None
    if needs.interventions:
        config = model.config.get_text_config()
        dtype = str(config.dtype).removeprefix("torch.") if arguments["dtype"] == "auto" else arguments["dtype"]
        edits = EditTable(needs.interventions, config, is_float16=dtype in ("float16", "half"))
        extra = options.get("additional_config", {}) | {EDITS: edits.shapes()}
        arguments |= {"worker_cls": WORKER, "additional_config": extra}
    # vLLM measures the free memory, which must not include what an earlier stage left there.
    model.unload()
    free_memory()
    # vLLM gets an event loop on a thread of its own, so this also works inside a notebook's.
    with start_blocking_portal() as portal:
        running = RunningVllm(portal.call(_start, arguments), portal, model, edits)
        try:
            needs.check_context(running.llm.model_config.max_model_len, "vLLM's max_model_len")
            if edits:
                portal.call(running.install_edits, edits)
            yield running
        finally:
            portal.call(running.llm.shutdown)
            portal.call(portal.stop, True)
            # Its finaliser fails if it is left until the interpreter exits.
            del running.llm
    free_memory()
