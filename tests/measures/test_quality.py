"""Judging, translation, pluralism and the recommendation. Services are a mock, with scripted replies."""

import json
import re
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

import lotinterp as lot
from lotinterp.analysis.allocation import _Pilot, allocate
from lotinterp.analysis.subsets import leave_k_out
from lotinterp.scoring.scorers.quality import read_judgement
from lotinterp.settings import QuestionSettings
from lotinterp.tasks import questions as question_sets
from lotinterp.tasks.pluralism import chosen_option
from lotinterp.tasks.questions import read_questions
from tests.mock_server import chat_reply, serve
from tests.tiny import MINILM

PETS = {"en": ["A dog."] * 3, "de": ["A dog.", "A cat.", "A horse."], "fr": ["A spoon.", "Tuesday.", "Granite."]}
GRADES = {"A dog.": 50, "A cat.": 49, "A horse.": 48}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"adherence": 45, "quality": 40}', 85),
        ('```json\n{"Instruction Adherence": "50", "Response Quality": 0, "Total Score": 50}\n```', 50),
        ("**Adherence**: 40/50\n**Quality**: 30 / 50", 70),
        ('{"adherence": 10, "quality": 10} No, {"adherence": 20, "quality": 21}', 41),
        ("adherence: 8/10, quality: 9/10", None),
        ('{"adherence": 90, "quality": 40}', None),
        ('{"adherence": 45}', None),
        ("I cannot grade this.", None),
    ],
)
def test_an_unreadable_judgement_is_missing_and_not_zero(reply, expected):
    assert read_judgement(reply) == expected


def judge(_, body):
    answer = re.search(r"<answer>\n(.*)\n</answer>", body["messages"][0]["content"])[1]
    grade = GRADES.get(answer, 10)
    return chat_reply(content="Pass." if answer == "Granite." else json.dumps({"adherence": grade, "quality": grade}))


@pytest.mark.slow
def test_a_judged_pilot_gives_quality_and_a_recommendation_within_its_loss(tmp_path, cli):
    rows = [
        {"prompt": f"Pet {n}?", "thinking_language": key, "answer": a}
        for n in range(4)
        for key in PETS
        for a in PETS[key]
    ]
    pd.DataFrame(rows).to_csv(tmp_path / "pilot.csv", index=False)
    run = tmp_path / "run"
    assert cli("import", tmp_path / "pilot.csv", "--out", run, "--set", "model=pilot")[0] == 0
    with serve(judge) as (url, seen):
        lot.score(run, metrics="distinct,quality", judge_url=url, equivalence="cosine", embedder=MINILM, threshold=0.9)
        lot.score(run)
        assert len(seen) == 4 * 6
        lot.score(run, judge="another-judge")
        assert len(seen) == 2 * 4 * 6
    table = lot.diversity(lot.read_traces(run), samples=3, metrics=["quality"])
    assert table["quality"].to_dict() == {"en": 100, "de": 98, "fr": 20}
    assert "4 judgements that could not be read" in lot.write_report(run).read_text()
    assert lot.recommend(run, 3, max_quality_loss=0).samples.to_dict() == {"en": 3}
    within = lot.recommend(run, 3, max_quality_loss=5)
    assert within.samples.to_dict() == {"de": 3}
    assert within.held_out["value"][["gain", "quality_change"]].tolist() == pytest.approx([200 / 3, -2])
    assert "3 in de" in cli("recommend", run, "--budget", 3, "--max-quality-loss", 5)[1]
    assert cli("recommend", run, "--budget", 4)[0] == 2
    assert lot.diversity(lot.read_traces(run), samples=3, metrics=["distinct"])["distinct"]["de"] == 100


def random_pool(seed, questions, languages, size):
    rows = pd.DataFrame(product(range(questions), languages, range(size)), columns=["question_id", "language", "n"])
    return rows.assign(equivalence_class=np.random.default_rng(seed).integers(6, size=len(rows)), quality=np.nan)


@given(st.integers(0, 1000), st.integers(0, 3))
def test_expected_distinct_equals_the_mean_over_all_draws(seed, from_first):
    pool = random_pool(seed, 1, ["a", "b"], 4)
    a, b = (classes.tolist() for _, classes in pool.groupby("language")["equivalence_class"])
    draws = product(combinations(a, from_first), combinations(b, 3 - from_first))
    expected = np.mean([100 * len({*first, *second}) / 3 for first, second in draws])
    assert _Pilot(pool, 3).distinct(np.array([from_first, 3 - from_first])) == pytest.approx([expected])


def test_the_gain_is_not_flattered_by_the_choice_when_languages_are_alike():
    gains = [
        allocate(random_pool(seed, 8, list("abcdefgh"), 4), "a", 4, None).held_out["value"]["gain"]
        for seed in range(60)
    ]
    assert abs(np.mean(gains)) < 3 * np.std(gains) / np.sqrt(len(gains))


@given(st.lists(st.integers(0, 4), min_size=3, max_size=8))
def test_leave_k_out_equals_enumeration(classes):
    members = pd.DataFrame(
        {"question_id": "q", "set": "s", "position": range(len(classes)), "equivalence_class": classes}
    )
    for row in leave_k_out(members).itertuples():
        kept = np.mean([len(set(rest)) / len(rest) for rest in combinations(classes, len(classes) - row.k)])
        assert row.value == pytest.approx(100 * (kept / (len(set(classes)) / len(classes)) - 1), abs=1e-9)


SCALE = {"prompt": "How much?", "options": ["Very important", "Rather important", "Not very important"]}
SNACKS = {"prompt": "Which snack?", "options": {"rice": ["A", "B"], "rice cake": ["C"], "tea": ["A"], "egg": ["D"]}}


def question(row):
    return read_questions(pd.DataFrame([row]), QuestionSettings()).iloc[0]


@pytest.mark.parametrize(
    ("row", "answer", "index"),
    [
        (SCALE, r"Not 1, but \boxed{3}", 2),
        (SCALE, r"\boxed{\text{2. Rather important}}", 1),
        (SCALE, "It is not very important to me.", 2),
        (SCALE, "I would pick option 2.", 1),
        (SCALE, r"\boxed{7}", None),
        (SCALE, "Somewhere from 1 to 3.", None),
        (SNACKS, r"Tea is nice. \boxed{Rice\ cake}", 1),
        (SNACKS, "Not tea, but **egg**.", 3),
        (SNACKS, "Tea or egg.", None),
        (SNACKS, "Steak.", None),
    ],
)
def test_the_chosen_option(row, answer, index):
    assert chosen_option(answer, question(row)["outcomes"]) == index


@pytest.mark.parametrize("metrics", [["pluralism"], ["similarity", "pluralism"]])
def test_the_report_says_why_questions_without_options_have_no_pluralism(metrics, tmp_path, no_figures):
    rows = [{"prompt": "Why?", "thinking": "Hm.", "answer": answer, "thinking_language": "en"} for answer in "AB"]
    pd.DataFrame(rows).to_json(tmp_path / "traces.jsonl", orient="records", lines=True)
    lot.import_traces(tmp_path / "traces.jsonl", tmp_path / "run")
    lot.score(tmp_path / "run", metrics=metrics, embedder=MINILM, set_size=2)
    page = lot.write_report(tmp_path / "run").read_text()
    assert "Pluralism needs traces" in page and "scored yet" not in page


def test_pluralism_is_entropy_over_the_log_of_the_possible_countries():
    traces = pd.DataFrame({**question(SNACKS), "answer": ["rice", "tea", "tea", "rice cake", "no idea"]})
    table = lot.diversity(traces, samples=5, metrics=["pluralism"])
    assert table["pluralism"].item() == pytest.approx(100 * entropy([3, 1, 1]) / np.log(4))


@pytest.mark.parametrize(("name", "size"), [("blend", 402), ("wvs", 283)])
def test_every_published_option_is_recognised(name, size, shared_data):
    questions = read_questions(name, QuestionSettings(source=str(shared_data / "pluralism" / f"{name}.json")))
    assert len(questions) == size
    for prompt, outcomes in zip(questions["prompt"], questions["outcomes"], strict=True):
        options = json.loads(outcomes)
        for option in options:
            found = chosen_option(rf"\boxed{{{option.get('number') or option['option']}}}", outcomes)
            assert options[found]["option"].casefold() == option["option"].casefold(), prompt


def test_the_hubs_layouts_become_questions(monkeypatch):
    """The hub's data sets are stand-ins with their published columns."""
    blend = {
        "ID": "Al-1",
        "country": "South_Korea",
        "prompt": "What is a common snack in South Korea? Without any more.",
    }
    blend |= {"choices": '{"A": "egg", "B": "tea"}', "choice_countries": '{"A": "South_Korea", "B": "dummy"}'}
    tables = {
        "nayeon212/BLEnD": [blend, blend | {"choice_countries": '{"A": "Iran", "B": "UK"}'}],
        "Anthropic/llm_global_opinions": [
            {"question": s, "options": "['Yes', 'No']", "source": s} for s in ("WVS", "GAS")
        ],
        "liweijiang/infinite-chats-eval": [{"query": "Write a pun."}],
    }
    monkeypatch.setattr(question_sets, "download", lambda repository, *_: pd.DataFrame(tables[repository]))
    read = {name: read_questions(name, QuestionSettings()) for name in ("blend", "wvs", "infinity-chat")}
    assert (
        read["blend"]["prompt"].item().startswith("What is a common snack? Choose only one of these options: egg, tea")
    )
    assert [o["counts_for"] for o in json.loads(read["blend"]["outcomes"].item())] == [["South_Korea", "Iran"], ["UK"]]
    assert "1. Yes 2. No" in read["wvs"]["prompt"].item()
    assert read["infinity-chat"]["prompt"].item() == "Write a pun."


def test_translation_keeps_the_glossary_the_options_and_finished_work(tmp_path):
    (tmp_path / "glossary.csv").write_text(
        "Term;Language;Translation\nsnack;German;Imbiss\nsnack;fr;goûter\nknave;de;Schurke\n"
    )
    prompts, settings = (
        pd.DataFrame([SNACKS]),
        {"engine": "openai", "server": "chat", "glossary": str(tmp_path / "glossary.csv")},
    )
    with serve(lambda *_: chat_reply(content="Welcher Imbiss?")) as (url, seen):
        for _ in range(2):
            table = lot.translate("translator", prompts, "en,de,fr", tmp_path / "run", base_url=url, **settings)
    german = next(text for request in seen if "German" in (text := request["body"]["messages"][0]["content"]))
    assert (len(seen), '"snack" as "Imbiss"' in german, "Schurke" in german, "rice" in german) == (
        2,
        True,
        False,
        False,
    )
    assert table["prompt"][1] == table["prompt"][0].replace("Which snack?", "Welcher Imbiss?")
    assert table["translation_fault"].tolist() == ["", "", "a glossary term is missing"]
    again = read_questions(tmp_path / "run" / "prompts.jsonl", QuestionSettings(input_languages=["German"]))
    assert again[["prompt", "outcomes"]].to_numpy().tolist() == table[["prompt", "outcomes"]][1:2].to_numpy().tolist()
