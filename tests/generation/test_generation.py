"""Generation on transformers, against transformers' own `generate` and sampling rules."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from transformers import TemperatureLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

import lotinterp as lot
from lotinterp.formats import Sampling
from lotinterp.generation import batching, sampler
from lotinterp.generation.sampler import sample
from lotinterp.sets import mixed_slots
from tests.tiny import FAMILIES, byte_level_tokenizer, tiny_model

PROMPTS = ["Why?", "Name a good cheap option, and then weigh each one.", "Ok"]
SHORT = {"max_thinking_tokens": 12, "max_answer_tokens": 6}


def generate(out, module=None, prompts=PROMPTS, tokenizer=None, **settings):
    return lot.generate(
        module or tiny_model(), prompts, out, tokenizer=tokenizer or byte_level_tokenizer(), **SHORT | settings
    )


def sequences(traces):
    return [ids.tolist() for ids in traces["token_ids"]]


@pytest.mark.parametrize("family", [*FAMILIES, pytest.param("smol", marks=pytest.mark.slow)])
def test_greedy_batches_equal_generate_one_at_a_time(family, request, tmp_path, monkeypatch):
    module, tokenizer = (
        request.getfixturevalue("smol")
        if family == "smol"
        else (tiny_model(family, tie_word_embeddings=False), byte_level_tokenizer())
    )
    monkeypatch.setattr(batching, "_PREFILL_TOKENS", 24)
    prompts = PROMPTS[:2] if family == "smol" else PROMPTS
    traces = generate(tmp_path, module, prompts, tokenizer, think_in="en,zh", temperature=0, thinking_format="think")
    spare = list(range(len(tokenizer), module.config.vocab_size)) or None
    for trace in traces.itertuples():
        ids = torch.tensor(trace.token_ids).long()[None]
        for start, end in [(trace.thinking_start, trace.thinking_end), (trace.answer_start, trace.answer_end)]:
            if start < end:
                options = {"do_sample": False, "max_new_tokens": end - start, "suppress_tokens": spare}
                expected = module.generate(ids[:, :start], attention_mask=torch.ones(1, start), **options)
                assert expected.tolist() == ids[:, :end].tolist()
    assert (traces["thinking_end"] - traces["thinking_start"]).max() == 12


@pytest.mark.parametrize(
    "sampling", [Sampling(0.6, 0.95, 20), Sampling(0.7, 0.5), Sampling(3.0, 0.9), Sampling(1.0, 1.0)]
)
def test_the_sampler_has_the_distribution_of_transformers(sampling, monkeypatch):
    logits = 3 * torch.randn(1, 700, generator=torch.Generator().manual_seed(0))
    warped = TemperatureLogitsWarper(sampling.temperature)(None, logits)
    warped = TopKLogitsWarper(sampling.top_k or 700)(None, warped)
    expected = TopPLogitsWarper(sampling.top_p)(None, warped).softmax(-1)[0]
    keys = torch.randint(2**62, (20_000,), generator=torch.Generator().manual_seed(1))
    drawn = sample(logits.expand(len(keys), -1), keys, sampling).bincount(minlength=700)
    assert drawn[expected == 0].sum() == 0
    # Rare tokens are pooled, as the chi-squared test needs.
    cells = torch.where(expected * len(keys) >= 10, torch.arange(700), expected.argmax())
    seen, due = (np.bincount(cells, values) for values in (drawn, expected * len(keys)))
    assert len(set(cells.tolist())) == 1 or chisquare(seen[due > 0], due[due > 0], sum_check=False).pvalue > 0.001

    offered = torch.zeros(700)
    monkeypatch.setattr(sampler, "_draw", lambda weights, tokens, _: offered.zero_().put_(tokens, weights)[:1].long())
    sample(logits, keys[:1], sampling)
    torch.testing.assert_close(offered / offered.sum(), expected, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(top_p=1.0)])
def test_rounding_in_the_logits_hardly_ever_changes_a_token(sampling):
    torch.manual_seed(0)
    logits, keys = torch.randn(10_000, 500), torch.randint(2**62, (10_000,))
    rounded = logits + 3e-5 * torch.randn_like(logits)
    assert (sample(logits, keys, sampling) != sample(rounded, keys, sampling)).sum() <= 3


def test_samples_depend_on_their_own_seed_and_not_on_the_batch(tmp_path, monkeypatch):
    settings = {"think_in": "en,de", "samples": 3, "temperature": 1.0}
    together = generate(tmp_path / "together", **settings)
    assert sequences(generate(tmp_path / "alone", batch_size=1, **settings)) == sequences(together)
    monkeypatch.setattr(batching, "cache_capacity", lambda decoder: 150)
    assert sequences(generate(tmp_path / "evicted", **settings)) == sequences(together)
    neighbour = generate(tmp_path / "neighbour", seed=1, **settings)
    assert len({tuple(ids) for ids in sequences(together) + sequences(neighbour)}) == 36
    assert max(map(max, sequences(together))) < len(byte_level_tokenizer())


@pytest.mark.parametrize(("edit_span", "reads"), [(None, 1), ("thinking", 1), ("prompt", 3)])
def test_a_system_prompt_is_run_once_unless_it_is_edited(edit_span, reads, tmp_path, monkeypatch):
    module, system = tiny_model(), "Be brief and kind. Say ~ when in doubt."
    edit = lot.Intervention.adding({1: np.linspace(-1, 1, module.config.hidden_size)})
    settings = {"think_in": "en", "system_prompts": {"all": system}, "prompts": ["Why?", "How?", "Who?"]}
    settings |= {"intervention": edit, "edit_span": edit_span} if edit_span else {}
    alone = generate(tmp_path / "alone", module, batch_size=1, **settings)
    forward, passes = batching.BatchScheduler._forward, []

    def noting(self, ids, cache, **inputs):
        passes.append(byte_level_tokenizer().batch_decode(ids))
        return forward(self, ids, cache, **inputs)

    monkeypatch.setattr(batching.BatchScheduler, "_forward", noting)
    assert sequences(generate(tmp_path / "together", module, **settings)) == sequences(alone)
    assert [system in text for text in passes[0]] == [True] * reads


def test_the_temperature_control_shares_a_batch_and_keeps_its_own_temperature(tmp_path, monkeypatch):
    settings = {"think_in": "en", "samples": 2, "temperature": 0, "control_temperatures": [1.5]}
    alone, step, rows = generate(tmp_path / "alone", batch_size=1, **settings), batching.BatchScheduler._step, []

    def noting(self, cohorts):
        rows.append(sum(len(cohort.rows) for cohort in cohorts))
        step(self, cohorts)

    monkeypatch.setattr(batching.BatchScheduler, "_step", noting)
    together = generate(tmp_path / "together", **settings)
    assert sequences(together) == sequences(alone) and rows[0] == len(together) == 12
    assert together.groupby(together["control_temperature"].notna())["thinking"].nunique().tolist() == [3, 6]


def test_asking_for_more_generates_only_what_is_new(tmp_path):
    first = generate(tmp_path / "run", prompts=PROMPTS[:2], think_in="iw", samples=2)
    more = generate(tmp_path / "run", think_in="he,no", samples=3)
    assert len(more) == len(pd.read_parquet(tmp_path / "run" / "traces", columns=["trace_id"])) == 18
    assert set(first["trace_id"]) < set(more["trace_id"])
    at_once = generate(tmp_path / "at-once", think_in="he,no", samples=3)
    assert sorted(sequences(more)) == sorted(sequences(at_once))
    assert set(at_once["thinking_language"]) == {"he", "no"}


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"max_thinking_tokens": 5}, {"prefixes": {"de": "Also"}}, {"scripts": "Han"}]
)
def test_changed_settings_never_mix_with_old_traces(change, tmp_path):
    generate(tmp_path, think_in="de")
    with pytest.raises(lot.InputError, match=r"seed|max_thinking_tokens|prefix|scripts"):
        generate(tmp_path, think_in="de", **change)
    both = generate(tmp_path, think_in="de", condition="other", **change)
    assert both["condition"].value_counts().to_dict() == {"default": 3, "other": 3}
    with pytest.raises(lot.InputError, match="condition differs"):
        lot.diversity(both, samples=2)


@pytest.mark.parametrize(
    ("family", "opening", "closing"), [("qwen3", "<think>\n", "\n</think>\n\n"), ("llama", "", "\n\n")]
)
def test_free_thinking_inserts_no_more_than_the_models_own_markers(family, opening, closing, tmp_path):
    for trace in generate(tmp_path, tiny_model(family)).itertuples():
        decode = byte_level_tokenizer().decode
        assert decode(trace.token_ids[: trace.thinking_start]).endswith(f"<|assistant|>{opening}")
        assert decode(trace.token_ids[trace.thinking_end : trace.answer_start]) == closing


def test_mixed_sampling_draws_exactly_the_samples(tmp_path):
    traces = generate(tmp_path, think_in="en,de,fr", samples=4, sampling="mixed")
    for _, rows in traces.groupby("question_id"):
        assert sorted(rows["thinking_language"].value_counts()) == [1, 1, 2]


@given(st.text(), st.integers(1, 20), st.integers(1, 50))
def test_a_mixed_set_is_even_over_languages(question, count, size):
    slots = mixed_slots(question, [str(n) for n in range(count)], size)
    assert len(set(slots)) == size
    assert max(rank for _, rank in slots) == (size - 1) // count


def test_running_out_of_memory_changes_no_trace_and_one_that_cannot_fit_costs_only_itself(tmp_path, monkeypatch):
    """It is simulated, since it needs a GPU: the cache holds 150 tokens, and a pass 40."""
    module, prompts = tiny_model(), [*PROMPTS, "Q" * 200]
    settings = {"prompts": prompts, "think_in": "en", "samples": 3, "presence_penalty": 1.0}
    expected = generate(tmp_path / "roomy", module, **settings)
    forward = batching.BatchScheduler._forward

    def tight(self, ids, cache, **inputs):
        logits = forward(self, ids, cache, **inputs)
        if len(ids) * len(ids[0]) > 40 or (cache and len(ids) * cache.get_seq_length() > 150):
            raise torch.OutOfMemoryError
        return logits

    monkeypatch.setattr(batching.BatchScheduler, "_forward", tight)
    assert sequences(generate(tmp_path / "tight", module, **settings)) == sequences(expected)[:9]
    failures = lot.open_run(tmp_path / "tight").failures
    assert failures["prompt"].tolist() == [prompts[-1]] * 3 and "out of memory" in failures["cause"][0]
