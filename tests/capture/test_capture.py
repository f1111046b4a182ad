"""Capture against a plain forward pass of one sequence, and against nnsight and TransformerLens."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoTokenizer

import lotinterp as lot
from benchmarks.peers import READERS, blocks_path, final_norm, transformers_reader
from lotinterp.capture import batches, lens
from lotinterp.models.cpu import onednn
from lotinterp.scripts.vocabulary import Vocabulary
from tests.real_engines import BESIDE_VLLM
from tests.tiny import FAMILIES, byte_fallback_tokenizer, byte_level_tokenizer, sample_traces, tiny_model

REAL = ["smol", "openai-community/gpt2"]
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in REAL]
PEER_FAMILIES = ["llama", "qwen2", "qwen3", "qwen3_moe", "gemma2", "gpt_oss"]


@pytest.fixture(autouse=True)
def uneven_batches(monkeypatch):
    monkeypatch.setattr(batches, "_FREE_PADDING", 10_000)
    monkeypatch.setattr(lens, "_SCREEN_FROM_STATES", 0)


def load(name, request):
    if name == "smol":
        return request.getfixturevalue("smol")
    if "/" in name:
        return AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    return tiny_model(name), byte_level_tokenizer()


def dump(tmp_path, module=None, traces=None, **settings):
    traces = sample_traces() if traces is None else traces
    return lot.dump(module or tiny_model(), traces, tmp_path, **{"tokenizer": byte_level_tokenizer(), **settings})


def whole_ids(trace):
    return torch.tensor(trace.token_ids).long()[None]


def plain_states(module, trace):
    """(layer, token, hidden) over the span, from the whole sequence alone."""
    states = transformers_reader(module, None)(whole_ids(trace), lambda output: output[0])
    return torch.stack(states)[:, trace.span_start : trace.span_end]


def assert_close(ours, reference):
    ours, reference = np.asarray(ours), np.asarray(reference)
    assert (np.linalg.norm(ours - reference, axis=-1) / np.linalg.norm(reference, axis=-1)).max() < 1e-4


@pytest.mark.parametrize("name", [*FAMILIES, *SLOW])
def test_means_and_lens_equal_the_plain_formula(name, request, tmp_path):
    module, tokenizer = load(name, request)
    store = dump(tmp_path, module, tokenizer=tokenizer, lens=True)
    assert store.traces["span_end"].nunique() > 3
    norm = module.model.final_layernorm if name == "phi" else final_norm(module)
    scripts = torch.from_numpy(Vocabulary.of(tokenizer).script_indices(module.config.vocab_size))
    for trace in store.traces.itertuples():
        states = plain_states(module, trace)
        assert_close(store.means()[trace.Index], states.mean(1))
        if name in REAL and trace.thinking_language not in ("de", "zh"):
            continue
        with torch.no_grad():
            top = module.lm_head(norm(states)).topk(2)
            own_top = module(whole_ids(trace)).logits[0, trace.span_start : trace.span_end].argmax(-1)
        counts = store.script_counts()[trace.Index].to_numpy()
        plain = torch.nn.functional.one_hot(scripts[top.indices[..., 0]], counts.shape[1]).sum(1).numpy()
        ties = (top.values[..., 0] - top.values[..., 1] < 1e-4).sum(1).numpy()
        assert (np.abs(counts - plain).sum(1) <= 2 * ties).all()
        # The last layer's lens is the model's own top token, whatever scale, cap or bias its head has.
        assert np.abs(counts[-1] - np.bincount(scripts[own_top], minlength=counts.shape[1])).sum() <= 2 * ties[-1]


@pytest.mark.parametrize("peer", ["nnsight", "TransformerLens"])
@pytest.mark.parametrize("name", [*PEER_FAMILIES, *SLOW])
def test_means_equal_the_peer_libraries(name, peer, request, tmp_path):
    if peer == "TransformerLens":
        pytest.importorskip("transformer_lens", reason=BESIDE_VLLM)
    module, tokenizer = load(name, request)
    if name not in REAL:
        module.save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        module = AutoModelForCausalLM.from_pretrained(tmp_path / "model")
    store = dump(tmp_path / "run", module, sample_traces()[:3], tokenizer=tokenizer)
    read = READERS[peer](module, copy.deepcopy(tokenizer))
    for trace in store.traces.itertuples():
        span = slice(trace.span_start, trace.span_end)
        means = read(whole_ids(trace), lambda states, span=span: states[0, span].mean(0))
        assert_close(store.means()[trace.Index], torch.stack(means))


def test_the_last_layer_has_not_passed_the_final_norm(tmp_path):
    module = tiny_model()
    store = dump(tmp_path, module)
    trace = next(store.traces.itertuples())
    with torch.no_grad():
        hidden = module(whole_ids(trace), output_hidden_states=True).hidden_states
    means = torch.stack(hidden)[:, 0, trace.span_start : trace.span_end].mean(1).numpy()
    assert_close(store.means()[0, :-1], means[1:-1])
    assert not np.allclose(store.means()[0, -1], means[-1], rtol=0.1)


def test_a_model_whose_logits_the_lens_cannot_reproduce_is_refused(tmp_path):
    module = tiny_model()
    module.register_forward_hook(lambda _, inputs, output: output.logits.neg_() is None or None)
    with pytest.raises(lot.InputError, match="own top token"):
        dump(tmp_path, module, lens=True)


def test_a_model_that_looks_ahead_is_refused(tmp_path):
    module = tiny_model()
    module.model.layers[0].register_forward_hook(lambda _, inputs, output: output + output.mean(1, keepdim=True))
    with pytest.raises(lot.InputError, match="not a causal decoder"):
        dump(tmp_path, module)


@pytest.mark.parametrize(("site", "path"), [("attention", "self_attn"), ("mlp", "mlp"), ("input_layernorm",) * 2])
@pytest.mark.parametrize("family", ["qwen3", "gpt_oss"])
def test_other_sites_and_chosen_layers(family, site, path, tmp_path):
    module = tiny_model(family)
    store = dump(tmp_path, module, site=site, layers="0,-1", token_states=True)
    assert store.means()["layer"].to_numpy().tolist() == [0, 2]
    seen = []
    for layer in (0, 2):
        part = getattr(module.model.layers[layer], path)
        part.register_forward_hook(lambda _, inputs, out: seen.append(out[0] if isinstance(out, tuple) else out))
    for trace in store.traces.itertuples():
        with torch.no_grad():
            module(whole_ids(trace))
        states = torch.stack(seen[-2:])[:, 0, trace.span_start : trace.span_end]
        assert_close(store.means()[trace.Index], states.mean(1))
        assert_close(store.token_states(trace.trace_id), states.transpose(0, 1))


@pytest.mark.parametrize("tokenizer", [byte_level_tokenizer(), byte_fallback_tokenizer()])
@pytest.mark.parametrize("span", ["thinking", "answer"])
def test_the_span_is_the_text_after_one_bos_and_one_marker(span, tokenizer, tmp_path):
    traces = sample_traces().assign(prompt="What does </think> mean?")
    store = dump(tmp_path, traces=traces, tokenizer=tokenizer, span=span)
    for trace in store.traces.itertuples():
        assert tokenizer.decode(trace.token_ids[trace.span_start : trace.span_end]) == getattr(trace, span)
        assert tokenizer.decode(trace.token_ids) == (
            f"<s><|user|>{trace.prompt}\n<|assistant|><think>\n{trace.thinking}\n</think>\n\nDone."
        )


def test_the_prefix_is_left_out_unless_asked_for_and_the_authors_preset_drops_the_prompt(tmp_path):
    traces, tokenizer = sample_traces()[:1].assign(thinking_prefix="Well: "), byte_level_tokenizer()
    default = next(dump(tmp_path, traces=traces).traces.itertuples())
    assert tokenizer.decode(default.token_ids[default.span_start : default.span_end]) == default.thinking
    authors = next(dump(tmp_path, traces=traces, preset="authors").traces.itertuples())
    assert tokenizer.decode(authors.token_ids) == f"<s>Well: {default.thinking}"
    assert (authors.span_start, authors.span_end) == (1, len(authors.token_ids))


def test_given_ids_are_kept_unless_another_tokenizer_made_them(tmp_path):
    ids = [1, 70, 71, 72, 73]
    traces = sample_traces()[:3].assign(token_ids=[ids] * 3, thinking_start=1, thinking_end=4)
    traces["tokenizer"] = ["", Vocabulary.of(byte_level_tokenizer()).fingerprint, "another"]
    kept = [row.tolist() == ids for row in dump(tmp_path, traces=traces).traces["token_ids"]]
    assert kept == [True, True, False]


def test_the_huge_first_position_stays_out_of_means(smol, tmp_path):
    module, tokenizer = smol
    ids = tokenizer.encode("A plain sentence about nothing much.")
    traces = pd.DataFrame({"token_ids": [ids], "thinking_start": 0, "thinking_end": len(ids)})
    store = dump(tmp_path, module, traces, tokenizer=tokenizer)
    states = transformers_reader(module, None)(torch.tensor([ids]), lambda output: output[0])[15]
    assert states[0].norm() > 50 * states[1:].norm(dim=-1).max()
    assert_close(store.means()[0, 15], states[1:].mean(0))


def test_half_precision_is_summed_in_float32(tmp_path):
    module = tiny_model().half()
    module.model.layers[-1].register_forward_hook(lambda _, inputs, output: torch.full_like(output, 60_000))
    means = dump(tmp_path, module).means()
    assert means.dtype == np.float32
    np.testing.assert_allclose(means[:, -1], 60_000, rtol=1e-6)


def test_a_value_that_is_not_finite_is_refused_and_finished_traces_are_kept(tmp_path):
    module, traces = tiny_model(), sample_traces().assign(trace_id=list("abcdef"))
    shortest = dump(tmp_path / "sizes", module, traces).traces.nsmallest(1, "span_end").iloc[0]
    module.model.layers[1].register_forward_hook(
        lambda _, inputs, output: output / 0 if output.shape[1] == shortest["span_end"] else output
    )
    with pytest.raises(lot.InputError, match=rf"'{shortest['trace_id']}'.*not finite at layer 1"):
        dump(tmp_path / "run", module, traces, batch_tokens=1, token_states=True)
    store = lot.open_store(tmp_path / "run")
    assert len(store) == 5
    assert_close(store.token_states(0).mean("token"), store.means()[0])


def test_the_dtype_comes_from_the_device_and_not_the_checkpoint(tmp_path):
    tiny_model().bfloat16().save_pretrained(tmp_path / "model")
    byte_level_tokenizer().save_pretrained(tmp_path / "model")
    store = lot.dump(tmp_path / "model", sample_traces(), tmp_path / "run", device="cpu")
    module = AutoModelForCausalLM.from_pretrained(tmp_path / "model", dtype="float32")
    assert_close(store.means()[0], plain_states(module, next(store.traces.itertuples())).mean(1))


def test_a_model_spread_over_devices_gives_the_same(tiny_folder, tmp_path):
    """Without two GPUs, the CPU and the disk stand in for them."""
    places = {"model.embed_tokens": "cpu", "model.rotary_emb": "cpu", "model.layers.0": "cpu"}
    places |= dict.fromkeys(["model.layers.1", "model.layers.2", "model.norm", "lm_head"], "disk")
    spread = AutoModelForCausalLM.from_pretrained(tiny_folder, device_map=places, offload_folder=tmp_path / "disk")
    ours = lot.dump(spread, sample_traces(), tmp_path / "spread", lens=True)
    whole = lot.dump(tiny_folder, sample_traces(), tmp_path / "whole", lens=True, device_map="auto")
    assert_close(ours.means(), whole.means())
    assert (ours.script_counts() == whole.script_counts()).all()


def test_an_overlong_trace_is_refused_by_name_or_cut_or_skipped_on_request(tmp_path):
    traces = sample_traces()[:2].assign(trace_id=["short", "long"])
    traces.loc[1, "thinking"] *= 200
    with pytest.raises(lot.InputError, match=r"'long' needs [\d,]+ tokens.*holds 512"):
        dump(tmp_path, traces=traces)
    cut = dump(tmp_path, traces=traces, overlong="cut").traces
    assert cut["cut"].tolist() == [False, True]
    assert cut["span_end"][1] == 512
    skipped = dump(tmp_path, traces=traces, overlong="skip").skipped
    assert skipped.to_numpy().tolist() == [["long", "longer than the context"]]


def test_an_empty_span_is_counted(tmp_path):
    traces = sample_traces()[:3].assign(thinking=["Something.", "", " \n"])
    store = dump(tmp_path / "some", traces=traces)
    assert (len(store), store.skipped["reason"].tolist()) == (1, ["empty span"] * 2)
    assert "2 traces not captured: empty span" in lot.write_report(tmp_path / "some").read_text()
    with pytest.raises(lot.InputError, match="No trace has a thinking span"):
        dump(tmp_path / "none", traces=traces[1:])


def test_running_out_of_memory_halves_the_batch(tmp_path):
    module = tiny_model()
    expected = dump(tmp_path / "roomy", module, token_states=True)

    def run_out(_, inputs, output):
        if output.shape[:-1].numel() > 100:
            raise torch.OutOfMemoryError

    module.model.layers[1].register_forward_hook(run_out)
    store = dump(tmp_path / "tight", module, token_states=True)
    assert_close(store.means(), expected.means())
    assert_close(store.token_states(3), expected.token_states(3))


def test_a_loaded_model_is_run_without_dropout_and_left_as_it_was(tmp_path):
    module = tiny_model("gpt2").train()
    store = dump(tmp_path, module)
    base, name = blocks_path(module)
    assert all(part.training for part in module.modules())
    assert not any(block._forward_hooks for block in getattr(getattr(module, base), name))
    assert_close(store.means()[0], plain_states(module.eval(), next(store.traces.itertuples())).mean(1))


def test_a_batch_never_straddles_a_change_of_rotary_embedding(tmp_path):
    factors = {"short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "original_max_position_embeddings": 36}
    rope = {"rope_type": "longrope", "rope_theta": 100.0, **factors}
    module = tiny_model("phi3", rope_parameters=rope, original_max_position_embeddings=36)
    store = dump(tmp_path, module, sample_traces().assign(answer=""))
    assert store.traces["span_end"].min() <= 36 < store.traces["span_end"].max()
    for trace in store.traces.itertuples():
        assert_close(store.means()[trace.Index], plain_states(module, trace).mean(1))


def test_the_lens_never_holds_tokens_by_vocabulary(smol, tmp_path):
    module, tokenizer = smol
    traces = pd.DataFrame({"prompt": ["Count."], "thinking": ["one two three " * 100]})
    with torch.profiler.profile(profile_memory=True) as profile:
        store = dump(tmp_path, module, traces, tokenizer=tokenizer, lens=True, layers=[0])
    largest = max(event.self_cpu_memory_usage for event in profile.events())
    assert largest < store.traces["tokens"][0] * module.config.vocab_size * 4 / 10


@pytest.mark.parametrize("family", ["qwen3", "gpt2"])
def test_a_shared_prompt_is_computed_once_and_nothing_is_padded(family, tmp_path):
    module, computed = tiny_model(family), []
    module.get_input_embeddings().register_forward_hook(lambda _, inputs, output: computed.append(inputs[0].numel()))
    store = dump(tmp_path, module, sample_traces().assign(prompt="One prompt for all."))
    assert computed[-1] == store.traces["span_start"][0] + store.traces["tokens"].sum()
    assert module.config._attn_implementation == "sdpa"
    for trace in store.traces.itertuples():
        assert_close(store.means()[trace.Index], plain_states(module, trace).mean(1))


def test_a_model_that_mixes_tokens_outside_attention_is_not_packed(tmp_path):
    module = tiny_model()
    module.model.layers[1].register_forward_hook(lambda _, inputs, output: output.cumsum(1))
    store = dump(tmp_path, module)
    for trace in store.traces.itertuples():
        assert_close(store.means()[trace.Index], plain_states(module, trace).mean(1))


@pytest.mark.slow
def test_a_trace_of_32000_tokens(tmp_path):
    module = tiny_model(max_position_embeddings=40_000, num_hidden_layers=1, num_attention_heads=2)
    ids = np.random.default_rng(0).integers(10, 400, 32_000)
    store = dump(
        tmp_path, module, pd.DataFrame({"token_ids": [ids], "thinking_start": 1, "thinking_end": len(ids)}), lens=True
    )
    assert store.script_counts().sum() == 31_999
    assert_close(store.means()[0], plain_states(module, next(store.traces.itertuples())).mean(1))


def test_an_example_keeps_each_layers_top_token(tmp_path):
    module, tokenizer = tiny_model(), byte_level_tokenizer()
    store = dump(tmp_path, module, sample_traces()[:1], lens=True)
    (example,) = [json.loads(path.read_bytes()) for path in store.path.glob("examples/*.json")]
    trace = next(store.traces.itertuples())
    top = module.lm_head(module.model.norm(plain_states(module, trace).clone())).argmax(-1)[:, :32]
    assert (example["trace_id"], trace.thinking.startswith("".join(example["tokens"]))) == (trace.trace_id, True)
    for ours, ids in zip(example["top_tokens"], top, strict=True):
        texts = tokenizer.batch_decode(ids[:, None])
        assert all(own == text for own, text in zip(ours, texts, strict=True) if "\ufffd" not in text)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
@given(st.integers(1, 2), st.integers(1, 3), st.integers(1, 8), st.integers(1, 800), st.sampled_from([None, 1.0]))
def test_tiled_attention_equals_torchs(batch, groups, sharing, length, scale):
    torch.manual_seed(length)
    shapes = [(groups * sharing, 8), (groups, 8), (groups, 4)]
    query, key, value = (torch.randn(batch, length, *shape).transpose(1, 2) for shape in shapes)
    expected = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, is_causal=True, scale=scale, enable_gqa=True
    )
    torch.testing.assert_close(onednn.causal_attention(query, key, value, scale), expected, atol=1e-5, rtol=1e-4)
