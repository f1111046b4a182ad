"""A request in vLLM's terms, which are the same in process and over HTTP."""

from collections.abc import Collection
from dataclasses import asdict
from typing import Any

from lotinterp.generation.engine import Request

PLUGIN = "lotinterp.generation.vllm_plugin:ScriptMaskProcessor"
MASK_ARGUMENT = "lotinterp_mask"
# Tokens in a streamed chunk. A loop runs on by half as many, and one at a time would keep Python busy.
STREAM_INTERVAL = 16


def sampling_fields(request: Request, end_ids: Collection[int]) -> dict[str, Any]:
    return {
        **asdict(request.sampling),
        "top_k": request.sampling.top_k or -1,
        # A server would otherwise take these from the model's generation_config.json.
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "max_tokens": request.max_tokens,
        "seed": request.seed,
        "stop": [request.stop] if request.stop else [],
        "stop_token_ids": sorted(end_ids),
        # A marker may be a special token, or one followed by a word.
        "skip_special_tokens": False,
        "spaces_between_special_tokens": False,
    }


def mask_arguments(request: Request) -> dict[str, str] | None:
    return {MASK_ARGUMENT: request.mask.to_json()} if request.mask else None
