"""Further spans, alignment and language neurons, against their plain formulas on tiny models."""

import numpy as np
import pandas as pd
import pytest
import torch

import lotinterp as lot
from tests.capture.test_capture import assert_close, dump, plain_states
from tests.tiny import TEXTS, byte_level_tokenizer, sample_traces, save_tiny_model, tiny_model

TRACE = {"prompt": "Why is it so?", "thinking_prefix": "Well,", "thinking": " QXJ are good.\n", "answer": "Done."}


@pytest.mark.parametrize(
    ("settings", "text", "before"),
    [
        ({"span": "prompt"}, "Why is it so?", "<s><|user|>"),
        ({"span": "prompt", "context": "none"}, "Why is it so?", "<s>"),
        ({"span": "last_prompt_token"}, "\n", "<|assistant|><think>"),
        ({"span": "last_prompt_token", "include_prefix": True}, ",", "Well"),
        ({"span": "last_thinking_token"}, ".", " are good"),
    ],
)
def test_a_span_holds_just_its_tokens(settings, text, before, tmp_path):
    module = tiny_model()
    store = dump(tmp_path, module, pd.DataFrame([TRACE]), **settings)
    (trace,), decode = store.traces.itertuples(), byte_level_tokenizer().decode
    assert decode(trace.token_ids[trace.span_start : trace.span_end]) == text
    assert decode(trace.token_ids[: trace.span_start]).endswith(before)
    assert_close(store.means()[0], plain_states(module, trace).mean(1))


def test_equal_parts_are_the_means_of_their_tokens(tmp_path):
    module = tiny_model()
    store = dump(tmp_path, module, pd.DataFrame({"prompt": "Why?", "thinking": ["QXJQXJQXJ", "QX"]}), parts=3)
    long, short = (plain_states(module, trace) for trace in store.traces.itertuples())
    for part in range(3):
        expected = torch.stack([long[:, 3 * part : 3 * part + 3].mean(1), short[:, [0, 0, 1][part]]])
        assert_close(store.part(part).means(), expected)
    assert lot.dump(module, tmp_path, tokenizer=byte_level_tokenizer()).means().equals(store.means())


def test_alignment_of_plain_parallel_text_equals_mexa(tmp_path, no_figures):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice([*"QXJZKW"], 12)) for _ in range(15)]
    versions = {"en": texts, "de": [f"{text[:9]}V" for text in texts], "ru": texts[::-1]}
    rows = [
        {"question_id": n, "prompt": text, "input_language": code}
        for code, own in versions.items()
        for n, text in enumerate(own)
    ]
    store = lot.dump_texts(save_tiny_model(tmp_path / "model"), pd.DataFrame(rows), tmp_path / "run")
    result, means = lot.alignment(tmp_path / "run"), store.means().to_numpy().reshape(3, 15, 3, 32)
    means /= np.linalg.norm(means, axis=-1, keepdims=True)
    for language, layer in np.ndindex(3, 3):
        cosines = means[language, :, layer] @ means[0, :, layer].T
        hits = [cosines[n, n] > max(*np.delete(cosines[n], n), *np.delete(cosines[:, n], n)) for n in range(15)]
        assert result[language, layer] == pytest.approx(np.mean(hits))
    assert result.sel(language="de").mean() > 0.3 > result.sel(language="ru").mean()
    assert ((result.low <= result) & (result <= result.high)).all()
    assert "How well the languages line up" in lot.write_report(tmp_path / "run").read_text()


@torch.no_grad()
def gates(module, ids):
    """(layer, token, neuron), after any edit."""
    seen = []
    hooks = [
        block.mlp.act_fn.register_forward_hook(lambda *own: seen.append(own[-1][0])) for block in module.model.layers
    ]
    module(torch.tensor(ids[None]).long())
    for hook in hooks:
        hook.remove()
    return torch.stack(seen).numpy()


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    module = tiny_model(mlp_bias=True)
    # As in a real model, most neurons are mostly off.
    for block in module.model.layers:
        block.mlp.gate_proj.bias.data -= 1
    return module, dump(tmp_path_factory.mktemp("neurons"), module, sample_traces(2), neurons=True)


def test_language_neurons_equal_lape(captured):
    module, store = captured
    values = {code: [] for code in TEXTS}
    for trace in store.traces.itertuples():
        values[trace.thinking_language].append(gates(module, trace.token_ids)[:, trace.span_start : trace.span_end])
    firing = np.array([(np.concatenate(own, axis=1) > 0).mean(1) for own in values.values()])
    active, ranked = firing > np.percentile(firing, 95) + 1e-6, []
    for layer, neuron in zip(*np.nonzero(active.any(0)), strict=True):
        shares = firing[:, layer, neuron] / firing[:, layer, neuron].sum()
        ranked.append((-sum(p * np.log(p) for p in shares if p), layer, neuron))
    expected = {
        (code, *place)
        for _, *place in sorted(ranked)[:7]
        for code, own in zip(TEXTS, active, strict=True)
        if own[*place]
    }
    table = lot.language_neurons(store, share=0.05)
    assert len(expected) >= 7
    assert set(table[["language", "layer", "neuron"]].itertuples(index=False, name=None)) == expected


def test_neurons_are_switched_only_in_the_span_and_the_control_takes_as_many_others(captured):
    module, store = captured
    table, ids = lot.language_neurons(store, share=0.2), store.traces["token_ids"][0]
    off, on = table["language"].unique()[:2]
    switch, control = (lot.neuron_switch(store, off, on, share=0.2, random=random) for random in (False, True))
    plain = gates(module, ids)
    with lot.intervene(module, switch, start=5):
        edited = gates(module, ids)
    wanted = table[table["language"].isin([off, on])]
    for row in (
        wanted.assign(value=wanted["activation"] * (wanted["language"] == on))
        .drop_duplicates(["layer", "neuron"], keep="last")
        .itertuples()
    ):
        np.testing.assert_allclose(edited[row.layer, 5:, row.neuron], row.value, atol=1e-5)
    np.testing.assert_array_equal(edited[:, :5], plain[:, :5])
    for layer, edit in switch.edits.items():
        assert (
            control.edits[layer].write.shape == edit.write.shape and not (control.edits[layer].write @ edit.read).any()
        )


@pytest.mark.slow
def test_a_study_switches_neurons_beside_random_ones(tmp_path, no_figures):
    model = save_tiny_model(tmp_path / "model", intermediate_size=800)
    (tmp_path / "study.toml").write_text(
        f'model = "{model}"\nprompts = ["Why?", "How?"]\n[capture]\nneurons = true\n[score]\nmetrics = []\n'
        '[generate]\nthink_in = ["en", "zh"]\nmax_thinking_tokens = 8\nmax_answer_tokens = 2\n'
        "[conditions]\nplain = {}\n"
        'off = { neurons_off = ["zh"] }\nrandom = { neurons_off = ["zh"], random_neurons = true }\n'
    )
    page = lot.run_study(tmp_path / "study.toml", tmp_path / "run")
    assert "fire in few languages" in page.read_text()
    assert set(pd.read_csv(tmp_path / "run" / "tables" / "steering.csv")["kind"]) == {
        "none",
        "neurons",
        "random neurons",
    }
    assert lot.read_traces(tmp_path / "run").groupby("condition")["thinking"].sum().nunique() == 3
