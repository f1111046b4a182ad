"""Which attention kernels a GPU would get. The tensors only claim to be on one."""

import torch
from torch._subclasses import FakeTensorMode

from lotinterp.capture.lens import _Tile
from lotinterp.models import attention
from lotinterp.models.devices import inference


class OnGpu(torch.nn.Parameter):
    is_cuda, is_cpu = True, False


def test_cudnn_attention_is_off_while_a_model_runs():
    module = torch.nn.Linear(1, 1)
    module.weight = OnGpu(torch.ones(1, 1))
    with inference(module):
        assert not torch.backends.cuda.cudnn_sdp_enabled() and torch.backends.cuda.flash_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_float32_avoids_the_kernel_that_holds_every_score(monkeypatch):
    monkeypatch.setattr(attention, "bounded_attention", lambda *_: "bounded")
    monkeypatch.setattr(attention, "sdpa_attention_forward", lambda *_: ["fused"])
    queries = [OnGpu(torch.ones(1, 2, 5, 4, dtype=dtype)) for dtype in (torch.float32, torch.bfloat16)]
    assert [attention._causal(None, {}, query, query, query) for query in queries] == ["bounded", "fused"]


def test_the_lens_asks_a_gpu_for_logits_in_float32():
    with FakeTensorMode():
        states, weight, bias = (torch.empty(s, dtype=torch.bfloat16, device="cuda") for s in ((5, 8), (16, 8), (16,)))
        logits = _Tile(torch.arange(16), weight, bias, 0).logits(states, norm_adjusted=True)
    assert (logits.shape, logits.dtype, logits.is_cuda) == ((5, 16), torch.float32, True)
