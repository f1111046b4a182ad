"""Choosing the device and dtype, and getting the most from them."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from lotinterp.errors import InputError, first_line
from lotinterp.models.cpu import onednn

_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"The device {name!r} cannot be used: {first_line(error)}") from error


def choose_dtype(name: str, device: torch.device) -> torch.dtype:
    """From the device, never from the checkpoint: emulated bfloat16 is slow, and float16 overflows."""
    if name != "auto":
        return getattr(torch, name)
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32


def spare_gpu_bytes(module: torch.nn.Module) -> list[int]:
    """The free memory of each GPU that holds a part of the module, with what torch has reserved and does not use."""
    gpus = {weight.device for weight in module.parameters() if weight.is_cuda}
    cuda = torch.cuda
    return [cuda.mem_get_info(gpu)[0] + cuda.memory_reserved(gpu) - cuda.memory_allocated(gpu) for gpu in gpus]


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


class BatchSize:
    """A size that is halved, for good, whenever the device runs out of memory."""

    def __init__(self, size: int, what: str) -> None:
        self._size, self._what = size, what

    def run[Result](self, work: Callable[[int], Result]) -> Result:
        while self._size:
            with suppress(torch.OutOfMemoryError):
                return work(self._size)
            self._size //= 2
            free_memory()
        raise InputError(f"{self._what} runs out of memory on a single text. Free the GPU, or pass --device cpu.")


@contextmanager
def inference(module: torch.nn.Module) -> Iterator[None]:
    """Run without gradients or dropout and with the fastest matmul, then leave the module as it was."""
    training = [part for part in module.modules() if part.training]
    weight = next(module.parameters())
    products = onednn.OneDnnProducts() if onednn.is_available() and weight.is_cpu else nullcontext()
    # As in vLLM. cuDNN's attention plans anew for every shape, and has corrupted decoding on some cards.
    kernels = sdpa_kernel(_ATTENTION_KERNELS) if weight.is_cuda else nullcontext()
    try:
        for part in training:
            part.training = False
        with torch.inference_mode(), products, kernels:
            yield
    finally:
        for part in training:
            part.training = True
