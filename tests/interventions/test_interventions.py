import copy

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import lotinterp as lot
from lotinterp.generation import sequences as choosing
from lotinterp.interventions import leace
from tests.detectors import LID
from tests.real_engines import BESIDE_VLLM
from tests.tiny import byte_level_tokenizer, sample_traces, tiny_model

PROMPTS = ["Why?", "Name a pet, and say why."]
SHORT = {"think_in": "en", "max_thinking_tokens": 6, "max_answer_tokens": 4}
VECTOR = np.random.default_rng(0).normal(0, 3, 32)


@pytest.fixture(scope="module")
def store(tiny_folder, tmp_path_factory):
    return lot.dump(tiny_folder, sample_traces(3), tmp_path_factory.mktemp("source"))


def hook_count(module):
    return sum(len(part._forward_hooks) + len(part._forward_pre_hooks) for part in module.modules())


def nnsight_logits(module, ids, start, end):
    import nnsight

    model = nnsight.TransformersModel(copy.deepcopy(module), task="text-generation", tokenizer=byte_level_tokenizer())
    with torch.no_grad(), model.trace(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False):
        model.model.layers[1].output[:, start:end] += torch.tensor(VECTOR, dtype=torch.float32)
        logits = model.lm_head.output.save()
    return logits[0]


@pytest.mark.parametrize("path", ["cached", "answer under another prompt", "closed by the model"])
def test_every_sampled_logit_equals_nnsights_with_only_the_thinking_edited(path, tmp_path, monkeypatch):
    module, tokenizer, seen = tiny_model(), byte_level_tokenizer(), []
    written = tokenizer.encode("ab cd</think>", add_special_tokens=False) if path == "closed by the model" else []

    def sample(logits, *_):
        seen.append(logits[0].clone())
        return torch.tensor(written[len(seen) - 1 : len(seen)] or [70 + len(seen)])

    monkeypatch.setattr(choosing, "sample", sample)
    framing = {"system_prompts": {"de": "Denk nach."}, "switch_for_answer": path == "answer under another prompt"}
    edit = lot.Intervention.adding({1: VECTOR})
    asked = SHORT | framing | {"think_in": "de", "max_thinking_tokens": 20}
    trace = lot.generate(module, ["Why?"], tmp_path, tokenizer=tokenizer, intervention=edit, **asked).iloc[0]
    ids, start, end = torch.tensor(trace["token_ids"])[None].long(), trace["thinking_start"], trace["thinking_end"]
    assert trace["finish"] == ("length" if written else "budget")
    expected = nnsight_logits(module, ids, start, end)[:, : len(tokenizer)]
    torch.testing.assert_close(
        torch.stack(seen[: end - start + 1])[:-1], expected[start - 1 : end - 1], atol=1e-4, rtol=0
    )
    with torch.no_grad(), lot.intervene(module, edit, start, end):
        torch.testing.assert_close(module(ids).logits[0, :, : len(tokenizer)], expected, atol=1e-4, rtol=0)
    if framing["switch_for_answer"]:
        system = len(tokenizer.encode("<|system|>Denk nach.\n", add_special_tokens=False))
        ids = torch.cat([ids[:, :1], ids[:, 1 + system :]], dim=1)
        expected = nnsight_logits(module, ids, start - system, end - system)[:, : len(tokenizer)]
    torch.testing.assert_close(torch.stack(seen[-4:]), expected[-5:-1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["gpt2", "gpt_oss", "qwen3_5_text", "gemma4_text"])
def test_a_batch_of_uneven_prompts_is_edited_as_each_whole_sequence_is(family, tiny_folder, tmp_path):
    module, edit = tiny_model(family), lot.Intervention.adding({0: VECTOR, 2: -VECTOR})
    traces = lot.generate(module, PROMPTS, tmp_path, tokenizer=tiny_folder, intervention=edit, temperature=0, **SHORT)
    for trace in traces.itertuples():
        with torch.no_grad(), lot.intervene(module, edit, trace.thinking_start, trace.thinking_end):
            logits = module(torch.tensor(trace.token_ids)[None].long()).logits[0, :, : len(byte_level_tokenizer())]
        for start, end in ((trace.thinking_start, trace.thinking_end), (trace.answer_start, trace.answer_end)):
            assert logits[start - 1 : end - 1].argmax(-1).tolist() == list(trace.token_ids[start:end])


def test_strength_decides_a_traces_identity_and_not_its_seed(store, tiny_folder, tmp_path):
    def drawn(name, **changes):
        traces = lot.generate(tiny_folder, PROMPTS, tmp_path / name, samples=2, **SHORT, **changes)
        return traces.assign(token_ids=traces["token_ids"].map(tuple))

    plain, steered = drawn("plain"), drawn("steered", steer="zh", strength=3, directions=store)
    for strength in (0, 1e-30):
        weak = drawn(f"{strength}", steer="zh", strength=strength, directions=store.path)
        assert weak["token_ids"].equals(plain["token_ids"])
    assert steered["seed"].equals(plain["seed"]) and (steered["token_ids"] != plain["token_ids"]).all()
    alone = drawn("alone", steer="zh", strength=3, directions=store, batch_size=1)
    assert alone[["trace_id", "token_ids"]].equals(steered[["trace_id", "token_ids"]])
    other = drawn("other", steer="zh", strength=3, directions=store.select(range(12)))
    assert len({*plain["trace_id"], *steered["trace_id"], *other["trace_id"]}) == 12
    assert drawn("steered", steer="zh", strength=3, directions=store)["trace_id"].equals(steered["trace_id"])
    with pytest.raises(lot.InputError, match="--condition"):
        drawn("steered", steer="zh", strength=2, directions=store)


def test_the_direction_is_the_difference_of_centroids_and_the_random_one_has_its_norm(store):
    centroids = lot.geometry(store).centroids.sel(layer=2)
    expected = 2 * (centroids.sel(language="he") - centroids.sel(language="de")).to_numpy()
    real, random = (
        lot.steering(store, "iw", anchor="German", strength=2, layers=[-1], random=random).edits[2].shift
        for random in (False, True)
    )
    np.testing.assert_allclose(real, expected, atol=1e-4)
    assert np.linalg.norm(random) == pytest.approx(np.linalg.norm(real)) and abs(random @ real) < 0.6 * real @ real


@settings(max_examples=20)
@given(st.integers(0, 2**16), st.sampled_from(["leace", "projection"]), st.sampled_from([6, 60]))
def test_erasure_makes_the_centroids_coincide_and_removes_no_more(seed, method, hidden):
    rng, labels = np.random.default_rng(seed), np.arange(30) % 3
    means = (rng.normal(size=(30, hidden)) + rng.normal(size=(3, hidden))[labels]) * rng.lognormal(size=hidden)
    erased = leace.eraser(means, np.eye(3)[labels, :2], method, 1.0)(means)
    for label in range(3):
        np.testing.assert_allclose(erased[labels == label].mean(0), means.mean(0), atol=1e-7)
    assert np.linalg.matrix_rank(erased - means, tol=1e-7) == 2


@pytest.mark.parametrize(("method", "theirs"), [("leace", "leace"), ("projection", "orth")])
@pytest.mark.parametrize(("count", "hidden"), [(300, 20), (30, 200)])
def test_erasure_equals_the_authors_package(method, theirs, count, hidden):
    package = pytest.importorskip("concept_erasure", reason=BESIDE_VLLM)
    rng, labels = np.random.default_rng(0), np.arange(count) % 4
    means = (rng.normal(size=(count, hidden)) + rng.normal(size=(4, hidden))[labels]) * rng.lognormal(size=hidden) + 5
    concept, unseen = np.eye(4)[labels, :3], rng.normal(size=(7, hidden))
    options = {"method": theirs, "svd_tol": 1e-9, "constrain_cov_trace": False}
    expected = package.LeaceEraser.fit(torch.tensor(means), torch.tensor(concept), **options)(torch.tensor(unseen))
    np.testing.assert_allclose(leace.eraser(means, concept, method, 1.0)(unseen), expected, atol=1e-8)


@pytest.mark.parametrize("method", ["leace", "projection"])
def test_nothing_is_erased_where_the_centroids_coincide(method):
    means = np.repeat(np.random.default_rng(0).normal(3, 1, (10, 8)), 2, axis=0)
    assert leace.eraser(means, np.eye(2)[np.arange(20) % 2, :1], method, 1.0).write.size == 0


def test_erasing_within_the_model_equals_erasing_its_stored_states(store, tiny_folder, tmp_path):
    module, eraser = tiny_model(), lot.erasure(store, layers=[1])
    with lot.intervene(module, eraser):
        erased = lot.dump(module, sample_traces(3), tmp_path, tokenizer=tiny_folder)
    np.testing.assert_allclose(erased.layer_means(1), eraser.edits[1](store.layer_means(1)), atol=1e-3)
    assert lot.geometry(erased).distances.sel(layer=1).max() < 1e-6 < lot.geometry(store).distances.sel(layer=1).max()


def wrapped(kind, module, folder):
    """The wrapper, and a plain model that computes the same."""
    plain = copy.deepcopy(module)
    if kind == "peft":
        from peft import LoraConfig, get_peft_model

        model = get_peft_model(module, LoraConfig(target_modules=["q_proj", "down_proj"], init_lora_weights=False))
        return model, copy.deepcopy(model).merge_and_unload()
    tokenizer = copy.deepcopy(byte_level_tokenizer())
    if kind == "nnsight":
        import nnsight

        return nnsight.TransformersModel(module, task="text-generation", tokenizer=tokenizer), plain
    bridge = pytest.importorskip("transformer_lens.model_bridge", reason=BESIDE_VLLM).TransformerBridge
    module.config.architectures = ["LlamaForCausalLM"]
    return bridge.boot_transformers(folder, hf_model=module, tokenizer=tokenizer, device="cpu"), plain


@pytest.mark.parametrize("kind", ["peft", "nnsight", "TransformerLens"])
def test_a_wrapped_model_gives_the_plain_ones_results_and_keeps_no_hook(kind, tiny_folder, tmp_path):
    module, edit = tiny_model(), lot.Intervention.adding({1: VECTOR})
    model, plain = wrapped(kind, module, tiny_folder)
    hooks, results = hook_count(module), []
    for name, each in (("wrapped", model), ("plain", plain)):
        traces = lot.generate(each, PROMPTS, tmp_path / name, tokenizer=tiny_folder, intervention=edit, **SHORT)
        results.append((traces, lot.dump(each, tmp_path / name, tokenizer=tiny_folder).means()))
    assert list(map(list, results[0][0]["token_ids"])) == list(map(list, results[1][0]["token_ids"]))
    np.testing.assert_allclose(results[0][1], results[1][1], atol=1e-3)
    with pytest.raises(KeyError), lot.intervene(model, edit):
        raise KeyError
    assert hook_count(module) == hooks
    if kind == "peft":
        with model.disable_adapter():
            without = lot.dump(model, tmp_path / "wrapped", tokenizer=tiny_folder).means()
        assert not np.allclose(without, results[0][1], atol=1e-2)
    if kind == "TransformerLens":
        model.enable_compatibility_mode(disable_warnings=True)
        with pytest.raises(lot.InputError, match="compatibility mode"):
            lot.dump(model, sample_traces(), tmp_path / "refused")


def test_a_failure_during_steering_leaves_the_model_as_it_was(tiny_folder, tmp_path):
    module = tiny_model().train()
    module.model.norm.register_forward_hook(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        lot.generate(
            module, PROMPTS, tmp_path, tokenizer=tiny_folder, intervention=lot.Intervention.adding({0: VECTOR})
        )
    assert (hook_count(module), module.training) == (1, True)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run steering --engine openai --base-url http://127.0.0.1:9/v1", "cannot edit"),
        ("run steering --edit-layers 7", "Layer 7 cannot be edited"),
        ("run steering --site mlp", "output of blocks"),
        ("run steering --no-activations", "needs directions"),
        ("run steering --steer-from fr", "'fr' is not among"),
        ("generate knights-and-knaves --steer de", "--directions RUN"),
        ("generate knights-and-knaves --strength 2", "no effect without steer"),
        ("generate knights-and-knaves --steer de --erase leace", "cannot be combined"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_trace(command, message, tiny_folder, tmp_path, cli):
    status, _, error = cli(*command.split(), "--model", tiny_folder, "--out", tmp_path, "--per-group", 1)
    assert (status, message in error, list(tmp_path.glob("traces/*"))) == (2, True, []), error


def test_a_study_steers_by_its_own_centroids_and_reports_a_recount(tiny_folder, tmp_path):
    study, run = tmp_path / "study.toml", tmp_path / "run"
    study.write_text(
        f"prompts = {PROMPTS}\n[score]\nmetrics = []\n[conditions]\n"
        'none = { steer = "zh", strength = 0 }\nsome = { steer = "zh", strength = 4 }\n'
        'source = { think_in = ["en", "zh"] }\nerased = { erase = "leace" }\n'
    )
    lot.run_study(study, run, model=tiny_folder, detector=str(LID), samples=2, **SHORT)
    traces, files = lot.read_traces(run), set(run.rglob("*.parquet"))
    source = lot.open_store(run).of(traces[traces["condition"] == "source"])
    again = lot.generate(
        tiny_folder, PROMPTS, tmp_path / "again", samples=2, steer="zh", strength=4, directions=source, **SHORT
    )
    some = traces[traces["condition"] == "some"]
    assert list(some["trace_id"]) == list(again["trace_id"]) and list(some["thinking"]) == list(again["thinking"])
    table = pd.read_csv(run / "tables" / "steering.csv", index_col="condition")
    assert table.loc["some", "in_language"] == 100 * (some["thinking_detected"] == "zh").mean()
    assert table.loc["some", "perplexity"] == pytest.approx(np.exp(np.log(lot.fluency(tiny_folder, some)).mean()), 1e-4)
    assert table.loc["erased", "kind"] == "leace"
    lot.run_study(study, run, model=tiny_folder, detector=str(LID), samples=2, **SHORT)
    assert set(run.rglob("*.parquet")) == files


def test_a_unit_norm_direction_has_the_length_of_its_strength(store):
    plain, unit = (lot.steering(store, "de", strength=3, unit_norm=own).edits[1].shift for own in (False, True))
    np.testing.assert_allclose(unit, 3 * plain / np.linalg.norm(plain))


def test_partial_erasure_moves_states_that_share_of_the_way(store):
    states = store.layer_means(1)
    whole, part = (lot.erasure(store, share=share).edits[1](states) for share in (1, 0.25))
    np.testing.assert_allclose(part, 0.75 * states + 0.25 * whole, atol=1e-5)


@pytest.mark.parametrize("span", ["prompt", "both"])
def test_an_edit_on_the_prompt_equals_nnsights(span, tmp_path):
    module, tokenizer, edit = tiny_model(), byte_level_tokenizer(), lot.Intervention.adding({1: VECTOR})
    asked = SHORT | {"temperature": 0, "edit_span": span, "tokenizer": tokenizer}
    trace = lot.generate(module, ["Why?"], tmp_path / "edited", intervention=edit, **asked).iloc[0]
    start, end, ids = trace["thinking_start"], trace["thinking_end"], torch.tensor(trace["token_ids"])[None].long()
    expected = nnsight_logits(module, ids, 1, start if span == "prompt" else end)[:, : len(tokenizer)].argmax(-1)
    written = [*range(start, end), *range(trace["answer_start"], trace["answer_end"])]
    assert ids[0, written].tolist() == expected[np.array(written) - 1].tolist()
    plain = lot.generate(module, ["Why?"], tmp_path / "plain", **asked | {"edit_span": "thinking"}).iloc[0]
    assert plain["token_ids"].tolist() != trace["token_ids"].tolist()
