"""The parts of a decoder that capture reads, found by structure and checked on a short input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from lotinterp.errors import InputError, suggestion
from lotinterp.models.devices import inference
from lotinterp.models.swapping import Swap, swapped

# What the families call each site within a block.
SITES = {
    "attention": ("self_attn", "attn", "attention", "self_attention", "linear_attn"),
    "mlp": ("mlp", "feed_forward", "block_sparse_moe", "ffn"),
    "neurons": ("mlp.act_fn", "mlp.activation_fn", "mlp.act", "feed_forward.act_fn"),
    "input_layernorm": ("input_layernorm", "ln_1", "attention_norm", "self_attn_layer_norm", "norm_1"),
}


@contextmanager
def hooked(hooks: Sequence[tuple[nn.Module, Callable[[Tensor], None]]]) -> Iterator[None]:
    """Pass each module's output to its function, in this order. No hook outlasts the context."""

    def adapt(receive: Callable[[Tensor], None]) -> Callable[..., None]:
        return lambda module, inputs, output: receive(output[0] if isinstance(output, tuple | list) else output)

    with ExitStack() as stack:
        for module, receive in hooks:
            stack.enter_context(module.register_forward_hook(adapt(receive)))
        yield


@contextmanager
def replaced(module: nn.Module, change: Callable[[Tensor], Tensor]) -> Iterator[None]:
    """Change a module's output, before any other hook sees it. The hook does not outlast the context."""

    def hook(module: nn.Module, inputs: Any, output: Any) -> Any:
        return type(output)([change(output[0]), *output[1:]]) if isinstance(output, tuple | list) else change(output)

    with module.register_forward_hook(hook, prepend=True):
        yield


@dataclass(frozen=True)
class Unembedding:
    """The model's own final norm, then its head. A logit scale or soft cap changes no ranking."""

    stages: Sequence[nn.Module]
    weight: Tensor
    bias: Tensor | None

    def normalise(self, states: Tensor) -> Tensor:
        for stage in self.stages:
            states = stage(states)
        return states.to(self.weight.device, self.weight.dtype)

    def logits(self, states: Tensor) -> Tensor:
        return nn.functional.linear(self.normalise(states), self.weight, self.bias)


class Decoder:
    def __init__(self, module: Any, name: str) -> None:
        self.module, self.name = module, name
        self.config = module.config.get_text_config()
        self.embedding_rows: int = self.config.vocab_size
        self.blocks = self._find_blocks()
        weight = module.get_input_embeddings().weight
        self.device: torch.device = torch.device("cpu") if weight.is_meta else weight.device

    def _find_blocks(self) -> list[nn.Module]:
        depth = getattr(self.config, "num_hidden_layers", None)
        # A vision tower can be as deep as the language model, and larger.
        text = self.module if self.config is self.module.config else self.module.get_decoder()
        lists = [part for part in text.modules() if isinstance(part, nn.ModuleList) and len(part) == depth]
        if not lists or self.module.config.is_encoder_decoder or self.module.get_output_embeddings() is None:
            raise InputError(f"{self.name} is not a decoder with a language-model head.")
        return list(max(lists, key=lambda blocks: sum(weight.numel() for weight in blocks.parameters())))

    def site(self, name: str, layer: int) -> nn.Module:
        block = self.blocks[layer]
        if name == "block":
            return block
        parts = {path: part for path, part in block.named_modules() if path}
        for path in SITES.get(name, (name,)):
            if path in parts:
                return parts[path]
        others = suggestion(name, [key for key in dict.fromkeys(["block", *SITES, *parts]) if key != name])
        raise InputError(f"Layer {layer} of {self.name} has no site {name!r}. {others}")

    def resolve_layers(self, layers: Sequence[int]) -> list[int]:
        depth = len(self.blocks)
        if outside := [layer for layer in layers if not -depth <= layer < depth]:
            raise InputError(f"{self.name} has layers 0 to {depth - 1}, so there is no layer {outside[0]}.")
        return sorted({layer % depth for layer in layers}) or list(range(depth))

    def blocks_skipped(self) -> AbstractContextManager[None]:
        """In a pass over one token, each block returns at once what it gave for the token 0."""
        return swapped(self._stand_ins)

    @cached_property
    def _stand_ins(self) -> list[Swap]:
        swaps: dict[nn.Module, Swap] = {}

        def keep(block: nn.Module, _inputs: Any, output: Any) -> None:
            swaps[block] = vars(block), "forward", lambda *_, **__: output

        with inference(self.module), ExitStack() as stack:
            for block in self.blocks:
                stack.enter_context(block.register_forward_hook(keep))
            self.module(input_ids=torch.zeros((1, 1), dtype=torch.long, device=self.device), use_cache=False)
        return list(swaps.values())

    @cached_property
    def probe(self) -> _Probe:
        """Run two inputs that differ in their last token, and watch what follows the last block."""
        ids = torch.tensor([[11, 42, 23, 7], [11, 42, 23, 8]], device=self.device) % self.embedding_rows
        last: list[Tensor] = []
        ran: list[nn.Module] = []
        head = self.module.get_output_embeddings()
        inner = {part for root in (*self.blocks, head) for part in root.modules()}
        leaves = [part for part in self.module.modules() if part not in inner and not any(part.children())]

        def note_last(states: Tensor) -> None:
            last.append(states.clone())
            ran.clear()

        def watch(part: nn.Module) -> Callable[[Tensor], None]:
            return lambda _: ran.append(part)

        with inference(self.module), hooked([(self.blocks[-1], note_last), *((p, watch(p)) for p in leaves)]):
            logits = self.module(input_ids=ids, use_cache=False).logits
        return _Probe(ids, last, ran, logits.float())

    def check_capture(self) -> None:
        """Refuse a model for which a block's output is not a layer's state, or that looks ahead."""
        last = self.probe.last_states
        if len(last) != 1 or last[0].shape[:-1] != (2, 4):
            raise InputError(f"{self.name} is not supported: its blocks do not give one state for each token.")
        first, second = last[0][:, :-1].float()
        # Batches are padded on the right without a mask, which only a causal model cannot see.
        if (first - second).norm() > 8 * max(torch.finfo(last[0].dtype).eps, 1e-5) * first.norm():
            raise InputError(f"{self.name} is not a causal decoder: its states depend on later tokens.")

    @cached_property
    def unembedding(self) -> Unembedding:
        """Checked: on the last layer it gives the model's own top tokens."""
        self.check_capture()
        (states,), logits = self.probe.last_states, self.probe.logits
        with inference(self.module):
            unembedding = Unembedding(self.probe.stages, *self._head_weights(states))
            winners = unembedding.logits(states).argmax(-1, keepdim=True).to(logits.device)
        rounding = 4 * torch.finfo(states.dtype).eps * logits.abs().amax(-1, keepdim=True)
        if (logits.gather(-1, winners) < logits.amax(-1, keepdim=True) - rounding).any():
            raise InputError(
                f"The lens cannot be trusted on {self.name}: its final norm and head, applied to the last "
                "layer, do not give the model's own top token. Capture without the lens."
            )
        return unembedding

    def _head_weights(self, states: Tensor) -> tuple[Tensor, Tensor | None]:
        head = self.module.get_output_embeddings()
        if type(head) is nn.Linear and not head.weight.is_meta:
            return head.weight, head.bias
        # An offloaded, quantised or adapted head is still linear, so its response gives its weights.
        basis = torch.eye(head.in_features, dtype=states.dtype, device=states.device)
        bias = head(torch.zeros_like(basis[:1]))[0]
        return (head(basis) - bias).T.contiguous(), bias


@dataclass(frozen=True)
class _Probe:
    ids: Tensor
    last_states: list[Tensor]
    stages: list[nn.Module]
    logits: Tensor
