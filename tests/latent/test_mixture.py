"""The mixture of languages against plain EM, on mixtures of known weights, and on real text."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from lotinterp.analysis.latent_languages import weight_intervals
from lotinterp.latent.mixture import fit_weights
from lotinterp.latent.token_model import TokenModel


@pytest.fixture(scope="module")
def model(smol):
    return TokenModel(Tokenizer.from_str(smol[1].backend_tokenizer.to_str()))


@pytest.fixture(scope="module")
def qwen3_model(qwen3_tokenizer):
    return TokenModel(Tokenizer.from_str(qwen3_tokenizer.backend_tokenizer.to_str()))


def shares_of(model, components, ids):
    tokens, counts = np.unique(ids[model.has_letters[ids]], return_counts=True)
    weights = fit_weights(components.probabilities[tokens].toarray().astype(float), counts.astype(float))
    return dict(zip(components.names, weights, strict=True))


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([0.02, 1.0]))
def test_the_fit_is_at_least_as_likely_as_a_long_run_of_em(seed, tokens, concentration):
    random = np.random.default_rng(seed)
    likelihoods = np.column_stack([random.dirichlet([concentration] * 40, 6).T, np.full(40, 1 / 40)])[:tokens]
    counts, em = random.integers(1, 50, tokens).astype(float), np.full(7, 1 / 7)
    for _ in range(2000):
        em = (counts[:, None] * likelihoods * em / (likelihoods @ em)[:, None]).sum(0) / counts.sum()
    ours = fit_weights(likelihoods, counts)
    assert ours.min() >= 0 and ours.sum() == pytest.approx(1)
    assert counts @ np.log(likelihoods @ ours) >= counts @ np.log(likelihoods @ em) - 1e-3


@pytest.mark.parametrize(
    "planted",
    [
        {"da": 0.5, "no": 0.3, "en": 0.2},
        {"da": 0.95, "no": 0.03, "sv": 0.02},
        {"ru": 0.6, "bg": 0.4},
        {"es": 0.4, "it": 0.3, "oc": 0.2, "none": 0.1},
        {"zh": 0.6, "ja": 0.3, "en": 0.1},
    ],
)
@pytest.mark.slow
def test_known_weights_are_found_within_three_points_and_their_intervals_cover(planted, qwen3_model):
    """Each of 100 questions has weights of its own, as real questions do."""
    components = qwen3_model.components([name for name in planted if name != "none"], {})
    columns, truth = list(map(components.names.index, planted)), np.array(list(planted.values()))
    table = components.probabilities[:, columns].toarray().astype(float).T
    random, errors, covered = np.random.default_rng(0), [], []
    for _ in range(40):
        sizes = random.multinomial(100, random.dirichlet(60 * truth, 100))
        questions = np.concatenate([np.repeat(np.arange(100), own) for own in sizes.T])
        drawn = np.concatenate(
            [random.choice(len(p), n, p=p / p.sum()) for p, n in zip(table, sizes.sum(0), strict=True)]
        )
        tokens, places = np.unique(drawn, return_inverse=True)
        likelihoods = components.probabilities[tokens].toarray().astype(float)
        weights = fit_weights(likelihoods, np.bincount(places).astype(float))
        low, high = weight_intervals(likelihoods, questions, places, weights)
        errors.append(np.abs(weights[columns] - truth).max())
        covered.append((low[columns] <= truth) & (truth <= high[columns]))
    assert np.quantile(errors, 0.9) < 0.03 and np.mean(covered) >= 0.9, (max(errors), np.mean(covered, 0))


@pytest.fixture(scope="module")
def texts(shared_data):
    def rows(name):
        return list(map(json.loads, (shared_data / name).read_text().splitlines()))

    found = {
        code: [row["question"].split("Choose only")[0] for row in json.loads(path.read_bytes())]
        for path in shared_data.glob("pluralism/wvs_*.json")
        for code in [path.stem.removeprefix("wvs_")]
    }
    found |= {code: [row["question"] for row in rows(f"questions/mgsm_{code}.jsonl")] for code in ("bn", "en", "sw")}
    found["ja"] = [row["Question"] for row in rows("questions/mmmlu_ja.jsonl")]
    return found | {"fr": [row["doc"]["question"] for row in rows("traces/global_mmlu_fr_stem.jsonl")]}


def test_real_text_counts_as_its_own_language(texts, model, smol):
    components = model.components(texts, {})
    own = {
        code: shares_of(model, components, np.array(smol[1].encode(" ".join(lines), verbose=False)))[code]
        for code, lines in texts.items()
    }
    assert len(own) == 12 and [code for code, share in own.items() if share < 0.9] == ["oc"] and own["oc"] > 0.6


def test_a_users_text_adds_a_language_and_one_without_words_is_named(texts, model, smol):
    components = model.components(["am", "Occitan", "pirate"], {"oc": " ".join(texts["oc"][::2])})
    assert components.unjudged == ["am", "pirate"]
    held_out = np.array(smol[1].encode(" ".join(texts["oc"][1::2]), verbose=False))
    assert shares_of(model, components, held_out)["Occitan"] > 0.9


def test_every_language_of_both_papers_has_words(model):
    papers = "en it ms zh ru de iw bg da no sv es tl oc fr ar bn hi id ja ko pt sw yo"
    assert set(papers.split()) <= set(model.components(papers.split(), {}).names)
