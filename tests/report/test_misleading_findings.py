"""Results that a plain reading would get wrong, and what the report says of them."""

import numpy as np
import pandas as pd
import pytest

import lotinterp as lot
from lotinterp.analysis.bootstrap import percentages, widest_gap
from lotinterp.analysis.diversity import across_conditions
from lotinterp.analysis.steering import faults
from tests.detectors import LID
from tests.reasoner import REASONER
from tests.reasoner.corpus import OPEN_QUESTIONS
from tests.report.test_report_contents import NO_MIXING, section, summary
from tests.synthetic import save_run, scored_traces

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_figures")]


def states(traces, shifts, seed=0):
    """Noise around a common direction, and for each language a shift along a dimension of its own."""
    means = np.random.default_rng(seed).normal(0, 0.3, (len(traces), 2, 24)).astype(np.float32)
    means[:, :, 0] += 5
    for dimension, (language, shift) in enumerate(shifts.items(), 1):
        means[traces["thinking_language"] == language, :, dimension] += shift
    return means


@pytest.mark.parametrize("reads_more", [False, True])
def test_a_probe_that_reads_only_the_language_does_not_beat_its_baseline(reads_more, tmp_path, cli):
    traces = scored_traces(["en", "sw"], questions=40, samples=4)
    right = np.random.default_rng(0).random(len(traces)) < traces["thinking_language"].map({"en": 0.98, "sw": 0.4})
    means = states(traces, {"sw": 3})
    means[right, :, 9] += 2 * reads_more
    run = save_run(
        tmp_path / "run",
        traces.assign(answer=np.where(right, "\\boxed{A}", "\\boxed{B}")),
        means=means,
        score=NO_MIXING | {"metrics": []},
    )
    result = lot.probe(run, "correct")
    row = result.scores.iloc[0]
    swahili = traces["thinking_language"] == "sw"
    assert row["language_baseline"] == pytest.approx((swahili[~right].mean() + (~swahili)[right].mean()) / 2)
    assert row["score"] > 0.75 and (row["gain_low"] > 0) == reads_more
    assert (result.by_language.loc["sw", "score"] > 0.9).all() == reads_more
    assert cli("probe", run, "--target", "correct")[0] == 0
    report = lot.write_report(run)
    verdict = "That beats" if reads_more else "That does not clearly beat"
    assert f"{verdict} the strongest baseline, the language alone" in section(report, "probes")
    assert "probe of correct" in section(report, "methods")


@pytest.fixture(scope="module")
def with_placebos(tmp_path_factory):
    shifts = {"de": 2, "zh": 2.2, "he": 2.4, "hi": 2.6, "ar": 6, "code": 3, "placebo:mine": 1}
    traces = scored_traces(["en", *shifts], questions=8)
    return save_run(tmp_path_factory.mktemp("placebos") / "run", traces, means=states(traces, shifts))


def test_a_prefix_of_code_is_no_language(with_placebos):
    geo, diversity = lot.geometry(with_placebos), lot.diversity(with_placebos)
    assert geo.summary["control"].to_dict() == dict.fromkeys(geo.summary.index[:6], "") | dict.fromkeys(
        ["code", "placebo:mine"], "placebo"
    )
    languages = ["de", "zh", "he", "hi", "ar"]
    expected = geo.summary["distance"][languages].corr(diversity["distinct"])
    for found in (
        lot.correlate(with_placebos, "distinct"),
        lot.correlate(geo.summary["distance"], diversity["distinct"], "en"),
    ):
        assert (found.n, found.pearson.value) == (5, pytest.approx(expected))
    text = section(lot.write_report(with_placebos), "geometry")
    assert "The furthest placebo prefix (code)" in text and "1 of 5 languages lies clearly further" in text


def test_controls_change_no_result_of_the_languages(with_placebos):
    store = lot.open_store(with_placebos)
    alone = store.select(~store.traces["thinking_language"].isin(["code", "placebo:mine"]))
    ours, theirs = lot.geometry(store).without_controls(), lot.geometry(alone)
    pd.testing.assert_frame_equal(ours.summary, theirs.summary)
    np.testing.assert_allclose(ours.map, theirs.map, atol=1e-9)
    pd.testing.assert_frame_equal(lot.accuracy(with_placebos, "difficulty"), lot.accuracy(alone.traces, "difficulty"))
    assert lot.probe(store).examples == len(alone)
    assert lot.erasure(store).identity == lot.erasure(alone).identity


def test_a_correlation_that_one_huge_dimension_makes_does_not_survive_standardising(tmp_path):
    languages = ["en", "de", "zh", "he", "hi", "ar", "fr", "es", "it"]
    traces = scored_traces(languages, questions=30, samples=6)
    means = states(traces, dict.fromkeys(languages[1:], 0))
    rank = traces["thinking_language"].map(languages.index).to_numpy()
    # Far from the origin, the second dimension decides the plain cosine. Elsewhere the order is reversed.
    means[:, :, 0] += 1000
    means[:, :, 1] += 50 * np.sqrt(rank)[:, None]
    means[:, :, 2:] += np.where(rank > 0, 9 - rank, 0)[:, None, None]
    run = save_run(tmp_path / "run", traces, means=means, score=NO_MIXING)
    assert lot.check_controls(run).table["verdict"]["standardised"] == "explained away"
    report = lot.write_report(run)
    assert "Five of the 24 dimensions hold 100 to 100" in section(report, "geometry")
    assert any("Explained away by a few huge dimensions" in finding for finding in summary(report))


def test_looping_traces_move_no_centroid(tmp_path):
    traces = scored_traces(["en", "sw"], questions=5, samples=4, finish="stop")
    means, loops = states(traces, {"sw": 2}), traces.index[-9:]
    expected = lot.geometry(save_run(tmp_path / "clean", traces.drop(loops), means=means[:-9])).summary["distance"]
    traces.loc[loops, "finish"], means[loops, :, 5] = "loop", 30
    assert lot.geometry(save_run(tmp_path / "run", traces, means=means)).summary["distance"].tolist() == pytest.approx(
        expected.tolist()
    )


def test_the_script_lens_says_how_much_is_punctuation_before_it_names_a_script(with_placebos):
    common = 100 * float(lot.lens_shares(with_placebos).sel(script="Common")[:6].mean())
    text = section(lot.write_report(with_placebos), "lens")
    assert f"special tokens make up {common:.0f} % of the top tokens. Among scripts" in text


def test_steering_is_quoted_where_it_is_fluent_and_says_where_it_breaks_down(tmp_path):
    conditions = "".join(
        f'"at {value}" = {{ steer = "ru", strength = {value}, edit_layers = [0] }}\n' for value in (0, 0.1, 40)
    )
    text = (
        '[generate]\nthink_in = ["en"]\nmax_thinking_tokens = 12\nmax_answer_tokens = 3\n[score]\nmetrics = '
        "[]\nmixing = false\n"
    )
    (tmp_path / "study.toml").write_text(f'{text}[conditions]\nplain = {{ think_in = ["en", "ru"] }}\n{conditions}')
    report = lot.run_study(
        tmp_path / "study.toml", tmp_path / "run", model=REASONER, prompts=list(OPEN_QUESTIONS)[:6], detector=str(LID)
    )
    text = section(report, "steering")
    assert "at strength 0.1, the best at which the text is still fluent and on topic" in text
    assert "It breaks down at strength 40, where the text is not fluent" in text


def test_repetition_and_another_topic_count_as_breakdown_although_their_perplexity_is_low():
    usual = pd.DataFrame({"perplexity": [4, 9], "repetition": [5, 10], "relevance": [1.0, 0.8]})
    edited = pd.DataFrame([[20, 12, 0.6], [410, 12, 0.6], [2, 80, 0.6], [5, 12, 0.1]], columns=usual.columns)
    assert faults(edited, usual).tolist() == ["", "not fluent", "repetitive", "off topic"]


def test_an_interval_does_not_jump_at_a_perfect_score():
    questions = pd.Series(np.arange(300) // 15)
    lows = [
        percentages(pd.Series(np.arange(300) >= wrong), questions * 0, questions)["low"].item() for wrong in (0, 1, 2)
    ]
    assert lows == sorted(lows, reverse=True) and lows[0] - lows[2] < 1


def test_a_fine_tune_is_compared_with_its_base_in_the_same_language(tmp_path):
    languages, runs = ["en", "de", "zh", "he"], []
    for model, shifts in {"base": {"de": 2, "zh": 3, "he": 4}, "tuned": {"de": 4, "zh": 3, "he": 4}}.items():
        traces = scored_traces(languages, questions=20, model=model)
        if model == "tuned":
            traces.loc[traces["thinking_language"] == "de", "gold"] = "C"
        runs.append(save_run(tmp_path / model, traces, means=states(traces, shifts, len(runs))))
    table = lot.model_differences(*runs)
    assert set(table.index.unique("measure")) >= {"distance", "lens_latin", "trace_entropy", "accuracy", "distinct"}
    distances = [lot.geometry(run).summary["distance"] for run in runs]
    assert table.loc["distance", "difference"].tolist() == pytest.approx(
        (distances[1] - distances[0])[1:].tolist(), abs=1e-3
    )
    assert (table.loc["distance", "difference_low"] > 0).to_dict() == {"de": True, "zh": False, "he": False}
    assert table.loc["accuracy", "difference"].tolist() == pytest.approx(
        [0, -lot.accuracy(runs[0])["accuracy"]["de"], 0, 0]
    )
    report = lot.compare_runs(runs, tmp_path / "both")
    compared = pd.read_csv(report.parent / "tables" / "comparison.csv").query("model == 'tuned'")
    assert (
        compared["versus"].tolist() == [f"base: {code}" for code in languages] and not compared["distinct_gain"].any()
    )
    assert "the largest difference is for German" in section(report, "models") and "CKA" in section(report, "models")


def test_two_questions_that_agree_are_no_clear_difference():
    gap, is_clear = widest_gap(pd.DataFrame({"en": [10.0, 20.0], "de": [60.0, 90.0]}))
    assert gap["gap_low"] > 0 and not is_clear
    assert widest_gap(pd.DataFrame({"en": [10.0, 20.0] * 3, "de": [60.0, 90.0] * 3}))[1]


def test_a_condition_that_mostly_fails_does_not_cost_the_others_their_questions():
    table = pd.DataFrame({"cool": [1, 2, 3, None], "warm": [4, 5, 6, 7], "hot": [None, None, None, 8]})
    assert across_conditions(table, "common").to_dict("list") == {"cool": [1, 2, 3], "warm": [4, 5, 6]}
    assert across_conditions(table, "all").shape == (4, 3)
