"""Markers in odd places, broken characters, and ids and cells as tools rewrite them. The texts are model-written."""

import json
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lotinterp as lot
from lotinterp.readers.json_files import parse_json
from lotinterp.readers.summary import summary_lines
from lotinterp.readers.tables import read_table
from lotinterp.readers.trace_files import read_trace_file
from lotinterp.report.tables import as_csv
from lotinterp.responses import split_response, with_later_thinking
from lotinterp.settings import QuestionSettings
from lotinterp.tasks.question_table import as_questions
from lotinterp.tasks.questions import read_questions
from lotinterp.traces import as_traces
from lotinterp.traces.surrogates import REPLACED, without_surrogates
from tests.detectors import LID
from tests.growth import grows_linearly


def split(response, prompt=""):
    return with_later_thinking(split_response(response, prompt), response, prompt)[:2]


@pytest.mark.parametrize("opening", ["<think>\n", ""])
@pytest.mark.parametrize(
    "thinking",
    [
        "I stop at `</think>`, not before.",
        'I stop at "</think>" and reply.',
        "用“</think>”结束。",
        "I stop at </think> and reply.",
        "A draft. <think>Nine?</think> No, eight.",
        "It began with <think> again.",
    ],
)
def test_a_marker_within_the_thinking_does_not_end_it(opening, thinking):
    assert split(f"{opening}{thinking}\n</think>\n\nAcht.") == (thinking, "Acht.")


@pytest.mark.parametrize(
    ("response", "parts"),
    [
        ("<think>I stop at `</think>` and", ("I stop at `</think>` and", None)),
        ('[THINK]Say "hi"[/THINK]"Hi"', ('Say "hi"', '"Hi"')),
        ("<think>```a```</think>```b```", ("```a```", "```b```")),
        ("<think>a</think>Acht.\n<think>Or nine", ("a\n\nOr nine", "Acht.")),
        ("<think>a</think>Neun.<think>No.</think>Acht.", ("a\n\nNo.", "Neun.\n\nAcht.")),
        ("<think></think>\n<think>a</think>Acht.", ("a", "Acht.")),
        ("<think>a</think>Write <think> first, or `<think>`.", ("a", "Write <think> first, or `<think>`.")),
        ("<think>a</think>XML:\n<thought>b", ("a", "XML:\n<thought>b")),
    ],
)
def test_quotations_and_second_blocks(response, parts):
    assert split(response) == parts


WORD = st.text("xy好", min_size=1, max_size=3)


@given(st.lists(st.tuples(WORD, WORD), min_size=1, max_size=4))
def test_text_between_markers_is_thinking_and_the_rest_is_the_answer(blocks):
    response = "".join(f"<think>\n{thought}\n</think>\n{answer}\n" for thought, answer in blocks)
    assert split(response) == tuple("\n\n".join(texts) for texts in zip(*blocks, strict=True))


@pytest.mark.parametrize(
    "piece", ["<think>", " </think> ", "`</think>` ", "<think>a</think>", "<think><think></think>"]
)
def test_time_is_linear_in_the_markers(piece):
    def read(count):
        split(f"<think>a</think>{piece * count}")
        split(f"<think>{piece * count}")

    assert grows_linearly(read, 1_000, 16_000)


def test_doubtful_splits_are_counted(tmp_path):
    responses = ["<think>a</think>b</think>c", "<think>`</think>`</think>b", "<think>a</think>b<think>c"]
    (tmp_path / "a.json").write_text(json.dumps([{"prompt": "p", "response": text} for text in responses]))
    said = "\n".join(summary_lines(read_trace_file(tmp_path / "a.json")))
    assert all(f"{what}: 1" in said for what in ("left in the answer", "left in the thinking", "joined to the first"))


PIECES = st.lists(st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "\\ud83d", "u", '"', "好", "\ufffd"]), max_size=6)


@given(PIECES.map("".join))
def test_only_lone_surrogates_are_replaced_and_each_is_counted(text):
    # Python's own parser joins the halves that belong together.
    joined = json.loads(json.dumps(text))
    expected = "".join("\ufffd" if "\ud800" <= character <= "\udfff" else character for character in joined)
    in_file, in_memory = Counter(), Counter()
    assert parse_json(json.dumps([text]), "a", in_file) == without_surrogates([text], in_memory) == [expected]
    assert in_file[REPLACED] == in_memory[REPLACED] == expected.count("\ufffd") - text.count("\ufffd")


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_half_an_emoji_in_a_file(tmp_path, name):
    row = {"prompt": "p", "responses": ["<think>So \ud83d</think>😀"]}
    (tmp_path / name).write_text(pd.DataFrame([row]).to_csv() if name == "a.csv" else json.dumps(row), "utf-8")
    file = read_trace_file(tmp_path / name)
    assert (file.traces["thinking"][0], file.traces["answer"][0], file.remarks[REPLACED]) == ("So \ufffd", "😀", 1)


def test_half_an_emoji_in_a_prompt(tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(json.dumps({"prompt": "Why \ud83d?"}))
    from_file = read_table(tmp_path / "a.jsonl", {"prompt": "prompt"}).rows
    for rows in (from_file, pd.DataFrame({"prompt": ["Why \ud83d?"]}, dtype=object)):
        assert as_questions(rows, str)["prompt"].tolist() == ["Why \ufffd?"]
    assert capsys.readouterr().err.count(f"{REPLACED}: 1.") == 2


def test_half_an_emoji_in_a_list_of_prompts_and_in_a_table_of_traces(capsys):
    assert read_questions(["Why \ud83d?"], QuestionSettings())["prompt"].tolist() == ["Why \ufffd?"]
    table = pd.DataFrame({"prompt": ["p"], "response": ["<think>So \ud83d</think>a"]}, dtype=object)
    assert as_traces(table)["thinking"].tolist() == ["So \ufffd"]
    assert capsys.readouterr().err.count(f"{REPLACED}: 1.") == 2


def test_the_dry_run_of_an_import_shows_the_first_trace_and_writes_nothing(tmp_path, cli):
    (file := tmp_path / "a.jsonl").write_text(json.dumps({"question": "Why?", "raw": "<think>Hm.\x1b</think>So."}))
    status, printed, _ = cli("import", file, "--dry-run", "--out", tmp_path / "run")
    assert status == 0 and list(tmp_path.iterdir()) == [file]
    assert "prompt (from question): Why?" in printed and "Hm.\\x1b\n" in printed and ": So.\n" in printed
    assert "--out" in cli("import", file)[2]


@pytest.mark.parametrize("column", ["question_id", "id"])
@pytest.mark.parametrize(("written", "read"), [(["1", "1.0", "01"], ["1", "1", "01"]), (["1.0", "1.1", "1.10"],) * 2])
def test_a_whole_number_is_one_id_however_it_is_written(tmp_path, column, written, read):
    rows = {column: written, "lang": ["de", "fr", "es"], "prompt": "p", "thinking": "t"}
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    assert read_trace_file(tmp_path / "a.csv").traces["question_id"].tolist() == read


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("odd")


@given(st.text("=+-@ x'\n", min_size=1, max_size=5).filter(lambda text: text[0] != " "))
def test_our_own_csv_comes_back_as_it_was(folder, text):
    traces = as_traces(
        pd.DataFrame([{"prompt": text, "thinking": f"{text}t", "answer": text, "gold": "-5", "output": "o"}])
    )
    (folder / "a.csv").write_text(as_csv(traces), "utf-8")
    names = ["trace_id", "prompt", "thinking", "answer", "gold"]
    pd.testing.assert_frame_equal(read_trace_file(folder / "a.csv").traces[names], traces[names])


def test_our_own_csv_of_answers_comes_back_beside_its_other_columns(tmp_path):
    traces = as_traces(pd.DataFrame([{"prompt": "p", "answer": "Acht.", "output": "8", "prediction": "Neun."}]))
    (tmp_path / "a.csv").write_text(as_csv(traces))
    assert read_trace_file(tmp_path / "a.csv").traces["trace_id"].tolist() == traces["trace_id"].tolist()


def test_a_difficulty_in_full_width_digits_is_a_number(tmp_path):
    (tmp_path / "a.csv").write_text("prompt,thinking,level\na,t,２\nb,t,2\n", "utf-8")
    assert read_trace_file(tmp_path / "a.csv").traces["difficulty"].tolist() == [2, 2]


def test_in_other_files_a_guard_is_counted_and_a_quotation_stays(tmp_path):
    (tmp_path / "a.csv").write_text("prompt,thinking,gold\n'-' means what?,'Tis minus,'-5\n")
    file = read_trace_file(tmp_path / "a.csv")
    assert file.traces.loc[0, ["prompt", "thinking", "gold"]].tolist() == ["'-' means what?", "'Tis minus", "-5"]
    assert file.remarks.total() == 1


@pytest.mark.parametrize(
    ("second", "questions"),
    [
        (lambda number: f"Why {number}? ", 20),
        (lambda number: f"Why {number}? Think step by step.", 20),
        (lambda number: "Why not?" if number == 3 else f"Why {number}?", 20),
        (lambda number: f"How {number}?", 40),
    ],
)
def test_an_id_survives_rewording_but_not_a_restart(tmp_path, second, questions):
    rows = [{"id": n, "prompt": text, "thinking": "t"} for n in range(20) for text in (f"Why {n}?", second(n))]
    pd.DataFrame(rows).to_csv(tmp_path / "a.csv", index=False)
    file = read_trace_file(tmp_path / "a.csv")
    assert file.traces["question_id"].nunique() == questions
    assert ("--column question_id=id" in " ".join(summary_lines(file))) == (questions == 40)


def test_a_scorer_keeps_a_column_of_its_name_and_a_corrected_copy_is_pointed_out(tmp_path, capsys):
    table = pd.DataFrame({"prompt": ["a", "b"], "thinking": ["One.", "Three."], "size": [7, 8]})
    table.to_parquet(tmp_path / "a.parquet")
    lot.import_traces(tmp_path / "a.parquet", tmp_path / "run")

    @lot.scorer(reads=["thinking"])
    def size(traces):
        return traces["thinking"].str.len()

    lot.score(tmp_path / "run", scorers=[size], detector=str(LID), mixing=False)
    assert lot.read_traces(tmp_path / "run")[["size", "size_given"]].to_numpy().tolist() == [[4, 7], [6, 8]]
    table.assign(thinking=["One.", "Two."]).to_parquet(tmp_path / "b.parquet")
    lot.import_traces(tmp_path / "b.parquet", tmp_path / "run")
    assert "b.parquet shares 1 trace with" in capsys.readouterr().err
