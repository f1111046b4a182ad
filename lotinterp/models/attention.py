"""Taking over a model's attention, so that long sequences fit, and unequal ones share a pass without padding.

Everything else in a transformer treats each token by itself. So tokens can be laid out in any way, if they are
given their positions, and attention is run on each sequence's own.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from lotinterp.models.bounded_attention import bounded_attention
from lotinterp.models.decoder import Decoder, hooked
from lotinterp.models.devices import inference

# (batch, head, position, size) for queries, keys and values -> (batch, position, head, size)
Causal = Callable[[Tensor, Tensor, Tensor], Tensor]
# Given the layer's index and its own causal attention, does the work of that.
Attend = Callable[[int, Causal, Tensor, Tensor, Tensor], Tensor]

UNLIMITED = 2**31
_NAME = "lotinterp"
_attend: ContextVar[Attend] = ContextVar("attend")


def _causal(module: Any, options: dict[str, Any], query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    window, sinks, length = options.get("sliding_window"), options.get("s_aux"), query.shape[2]
    # With grouped queries in float32, CUDA has only the kernel that holds every score.
    is_quadratic = query.is_cuda and query.dtype == torch.float32 and length > 1
    if sinks is not None or length > (window or UNLIMITED) or is_quadratic:
        return bounded_attention(query, key, value, options.get("scaling"), window, sinks)
    if length == 1:
        return _one_query(query, key, value, options.get("scaling"))
    return sdpa_attention_forward(module, query, key, value, None, **options)[0]


def _one_query(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
    """Heads that share their keys become the queries of one head, so that the cache is read once for them all."""
    batch, heads, _, size = query.shape
    grouped = query.reshape(batch, key.shape[1], -1, size)
    output = torch.nn.functional.scaled_dot_product_attention(grouped, key, value, scale=scale)
    return output.reshape(batch, 1, heads, -1)


def _forward(module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: Any, **options: Any) -> tuple[Tensor, None]:
    return _attend.get()(module.layer_idx, partial(_causal, module, options), query, key, value), None


AttentionInterface.register(_NAME, _forward)


@contextmanager
def own_attention(config: Any, attend: Attend) -> Iterator[None]:
    before, token = config._attn_implementation, _attend.set(attend)
    try:
        config._attn_implementation = _NAME
        yield
    finally:
        config._attn_implementation = before
        _attend.reset(token)


def rotary_switch(config: Any) -> int:
    """The length above which some rotary embeddings change, for a whole batch. 0 where they never do."""
    rope = getattr(config, "rope_parameters", None) or {}
    return rope.get("original_max_position_embeddings", 0) if rope.get("rope_type") == "longrope" else 0


def reach(decoder: Decoder) -> int:
    """The longest sequence for which our attention can stand in for the model's. 0 if it never can."""
    config = decoder.config
    kinds = getattr(config, "layer_types", None) or []
    # Models with sinks default to eager attention, since transformers' sdpa has none.
    implementation = "eager" if _has_sinks(decoder) else "sdpa"
    replaceable = getattr(decoder.module, "_supports_attention_backend", False)
    if not replaceable or config._attn_implementation != implementation:
        return 0
    if set(kinds) - {"full_attention", "sliding_attention"} or (told := _windows_if_equal(decoder)) is None:
        return 0
    window = getattr(config, "sliding_window", None)
    masked = [window if kind == "sliding_attention" else None for kind in kinds] or [window] * len(told)
    # Some models put their window only into the mask, which we do not get.
    windows = [] if told == masked else [*told, *masked]
    return min(filter(None, [*windows, rotary_switch(config), UNLIMITED]))


def is_plain(decoder: Decoder) -> bool:
    """Whether the model is causal attention over all earlier positions, and nothing else."""
    kinds = set(getattr(decoder.config, "layer_types", None) or [])
    has_window = getattr(decoder.config, "sliding_window", None) and kinds != {"full_attention"}
    return not has_window and not _has_sinks(decoder) and reach(decoder) == UNLIMITED


def attend_rows(_layer: int, causal: Causal, *projections: Tensor) -> Tensor:
    """For a batch with one sequence in each row."""
    return causal(*projections)


def _has_sinks(decoder: Decoder) -> bool:
    return any(getattr(part, "sinks", None) is not None for part in decoder.module.modules())


def _windows_if_equal(decoder: Decoder) -> list[int | None] | None:
    """Each layer's window, if two short sequences come out alike as two rows and, on our attention, in one."""
    windows: list[int | None] = []

    def halves(_layer: int, causal: Any, *projections: Tensor) -> Tensor:
        windows.append(causal.args[1].get("sliding_window"))
        return torch.cat(
            [causal(*half) for half in zip(*(states.chunk(2, 2) for states in projections), strict=True)], 1
        )

    ids, states = decoder.probe.ids, decoder.probe.last_states[-1:]
    positions = torch.arange(ids.shape[1], device=decoder.device).repeat(1, 2)
    with (
        inference(decoder.module),
        hooked([(decoder.blocks[-1], states.append)]),
        own_attention(decoder.config, halves),
    ):
        decoder.module(input_ids=ids.reshape(1, -1), position_ids=positions, use_cache=False, logits_to_keep=1)
    rows, packed = (own.reshape(ids.numel(), -1).float() for own in states)
    tolerance = max(1e-4, 8 * torch.finfo(states[0].dtype).eps)
    return windows if ((rows - packed).norm(dim=1) <= tolerance * rows.norm(dim=1)).all() else None
