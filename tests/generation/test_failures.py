"""Requests that fail, and traces that never finish, against a mock server."""

import threading

import pandas as pd
import pytest

import lotinterp as lot
from lotinterp.generation import connection
from tests.detectors import LID
from tests.generation.test_servers import completions, hosted, served
from tests.mock_server import chat_reply, serve
from tests.tiny import MINILM

PROMPTS = [f"Question {number}?" for number in range(100)]
REFUSAL = 400, {"error": {"message": "Content Exists Risk"}}
GOOD = chat_reply(reasoning_content="Hm.", content="Yes.")


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)


def failing(words, reply=REFUSAL):
    return lambda _, body: reply if words in body["messages"][-1]["content"] else GOOD


def study(folder, url, prompts=PROMPTS, conditions="", **settings):
    (folder / "study.toml").write_text(f"model = 'reasoner'\nprompts = {prompts}\n{conditions}")
    server = {"engine": "openai", "server": "chat", "base_url": url, "retries": 1}
    scorers = {"embedder": MINILM, "equivalence": "cosine", "detector": str(LID), "mixing": False}
    return lot.run_study(folder / "study.toml", folder / "run", **server | scorers | settings)


@pytest.mark.parametrize(("reply", "cause"), [(REFUSAL, "Exists Risk"), ((500, {}), "500"), ({}, "unusable")])
def test_one_bad_prompt_of_100_costs_only_itself_and_can_be_retried(reply, cause, tmp_path, no_figures):
    with serve(failing(" 7?", reply)) as (url, seen):
        page = study(tmp_path, url, metrics=[]).read_text()
        before = len(seen)
        study(tmp_path, url, metrics=[])
    assert len(seen) == before and lot.status(tmp_path / "run").complete
    assert set(lot.read_traces(tmp_path / "run")["prompt"]) == set(PROMPTS) - {"Question 7?"}
    (row,) = pd.read_csv(tmp_path / "run/tables/failed_requests.csv").itertuples()
    assert row.prompt == "Question 7?" and cause in row.cause and "1 request on 1 prompt failed" in page
    with serve(lambda *_: GOOD) as (url, seen):
        page = study(tmp_path, url, metrics=[], retry_failed=True).read_text()
    run = lot.open_run(tmp_path / "run")
    assert (len(seen), run.traces["prompt"].tolist(), len(run.failures)) == (1, PROMPTS, 0)
    assert "prompt failed" not in page and not (run.path / "tables/failed_requests.csv").exists()


def test_all_samples_of_one_prompt_may_fail_in_a_row_and_a_merge_keeps_that(tmp_path):
    with serve(failing(" 0?")) as (url, _):
        traces = hosted(url, tmp_path / "a", prompts=PROMPTS[:2], samples=15, batch_size=1)
    merged = lot.merge_runs([tmp_path / "a"], tmp_path / "b")
    assert len(traces) == len(lot.open_run(merged).failures) == 15


@pytest.mark.parametrize(("prompts", "message"), [(PROMPTS, "10 prompts failed in a row"), (PROMPTS[:3], "Every")])
def test_failures_in_a_row_stop_the_run_and_are_not_recorded(prompts, message, tmp_path):
    with serve(lambda *_: REFUSAL) as (url, seen), pytest.raises(lot.InputError, match=f"{message}.*Question 0.*Risk"):
        hosted(url, tmp_path, prompts=prompts, batch_size=1)
    assert len(seen) <= 11
    with serve(lambda *_: GOOD) as (url, _):
        assert len(hosted(url, tmp_path, prompts=prompts)) == len(prompts)


def test_text_in_place_of_numbers_is_no_traceback(tiny_folder, tmp_path):
    with serve(lambda *_: GOOD | {"usage": {"completion_tokens": "3"}}) as (url, _):
        assert len(hosted(url, tmp_path / "chat")) == 1
    healthy, odd = completions(tiny_folder), {"choices": [{"token_ids": ["5"], "finish_reason": "stop"}]}
    with (
        serve(lambda path, body: odd if body and "seed" in body else healthy(path, body)) as (url, _),
        pytest.raises(lot.ServerError, match="token ids are not whole numbers"),
    ):
        served(tiny_folder, url, tmp_path / "ids", retries=0)


@pytest.mark.parametrize(("prompts", "samples", "most"), [(PROMPTS, 4, 33), (PROMPTS[:2], 20, 40)])
def test_a_study_in_which_nothing_finishes_stops_early(prompts, samples, most, tmp_path, no_figures):
    with serve(lambda *_: chat_reply("length", reasoning_content="Hm", content="Ye")) as (url, seen):
        with pytest.raises(lot.InputError, match=r"None of the first .* --max-thinking-tokens"):
            study(tmp_path, url, prompts, samples=samples, batch_size=1)
        assert len(seen) <= most
        study(tmp_path, url, prompts[:2], samples=samples, include_unfinished=True)
    assert len(lot.read_traces(tmp_path / "run")) == 2 * samples


def test_conditions_are_drawn_together_and_one_with_a_small_budget_does_not_stop_the_study(tmp_path, no_figures):
    conditions = "[conditions]\nfull = {}\nshort = { max_thinking_tokens = 1, max_answer_tokens = 1, samples = 12 }"
    short, enough = [], threading.Event()

    def respond(_, body):
        if body["max_tokens"] > 2:
            return GOOD if enough.wait(20) else REFUSAL
        short.append(body)
        if len(short) == 36:
            enough.set()
        return chat_reply("length", reasoning_content="Hm", content="Ye")

    with serve(respond) as (url, _):
        study(tmp_path, url, PROMPTS[:3], conditions, samples=2, batch_size=7)
    assert lot.open_run(tmp_path / "run").select(condition="full").traces["finish"].tolist() == ["stop"] * 6


def test_a_judge_that_refuses_one_answer_grades_the_rest(tmp_path):
    rows = [{"prompt": "Why?", "thinking": "Hm.", "answer": answer} for answer in ("So.", "Rude.", "Thus.")]
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    lot.import_traces(tmp_path / "a.csv", tmp_path / "run")

    def judge(_, body):
        """As OpenAI's reasoning models reply."""
        refused = "Rude" in body["messages"][0]["content"] or {"max_tokens", "temperature"} & body.keys()
        return REFUSAL if refused else chat_reply(content='{"adherence": 20, "quality": 30}')

    with serve(judge) as (url, seen):
        lot.score(tmp_path / "run", metrics=["quality"], judge="gpt-5-mini", judge_url=url, detector=str(LID))
    assert lot.read_traces(tmp_path / "run")["quality"].fillna(-1).tolist() == [50, -1, 50]
    assert seen[0]["body"]["max_completion_tokens"] == 4096


def test_deepseek_takes_the_top_p_that_it_applies(tmp_path):
    with serve(lambda *_: GOOD) as (url, seen):
        hosted(url, tmp_path / "a", "deepseek", top_p=0.97)
        with pytest.raises(lot.InputError, match=r"top_p below 0\.95"):
            hosted(url, tmp_path / "b", "deepseek", top_p=0.5)
    assert [request["body"]["top_p"] for request in seen] == [0.97]
