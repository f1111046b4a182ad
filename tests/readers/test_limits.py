"""Input beyond a limit is refused, and below it time grows in step with size."""

import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import lotinterp as lot
from lotinterp import languages, settings
from lotinterp.readers import json_files, limits, text_files
from lotinterp.readers.archives import zipfile
from lotinterp.readers.chats import user_message
from lotinterp.readers.tables import read_table
from lotinterp.responses import split_response
from lotinterp.scoring import prose
from lotinterp.study import study_file
from lotinterp.study.study_file import read_study
from lotinterp.tasks.knights import generated, solutions
from tests.growth import grows_linearly


def test_the_manual_states_every_limit():
    table = (Path(__file__).parents[2] / "docs" / "importing.md").read_text(encoding="utf-8").partition("## Limits")[2]
    for module in (limits, settings, study_file, generated, solutions):
        for name, value in vars(module).items():
            if name.startswith(("MOST_", "ALWAYS_")):
                assert f" {value:,} " in table, name


def test_a_line_and_a_json_document_have_a_longest_length(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "MOST_LINE_CHARACTERS", 30)
    monkeypatch.setattr(json_files, "MOST_JSON_CHARACTERS", 30)
    for name, message in {"a.jsonl": ", line 1: longer than 30", "a.json": ": longer than 30 .*jsonl"}.items():
        (tmp_path / name).write_text(json.dumps({"response": "a" * 14}))
        assert len(lot.read_traces(tmp_path / name)) == 1
        (tmp_path / name).write_text(json.dumps({"response": "a" * 15}))
        with pytest.raises(lot.InputError, match=name + message):
            lot.read_traces(tmp_path / name)


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.json.gz", "a.csv.gz", "a.eval", "a.xlsx", "a.parquet"])
def test_a_file_may_not_unpack_without_bound(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 100_000)
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"\n" * 200_000))
    elif name.endswith(".parquet"):
        pd.DataFrame({"response": [None] * 200_000}).to_parquet(tmp_path / name)
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("header.json", " " * 200_000)
    with pytest.raises(lot.InputError, match=f"{name}: unpacks to over"):
        lot.read_traces(tmp_path / name)


@pytest.mark.parametrize(("cell", "message"), [("ZZ30000", "row 30,000 and column 702"), ("XFD1048576", "limit")])
def test_a_stray_cell_far_out_is_refused(tmp_path, cell, message):
    book = openpyxl.Workbook()
    book.active["A1"], book.active[cell] = "response", "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(lot.InputError, match=f"a.xlsx: .*{message}"):
        lot.read_traces(tmp_path / "a.xlsx")


def test_columns_are_counted_over_all_rows(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(f'{{"k{number}": 1}}\n' for number in range(9000)))
    (tmp_path / "a.csv").write_text(f"prompt{''.join(f',k{n}' for n in range(50_000))}\na{',' * 50_000}\n")
    for name, line in {"a.jsonl": 2001, "a.csv": 2}.items():
        with pytest.raises(lot.InputError, match=f"{name}, line {line}: the file has over 2,000 different columns"):
            read_table(tmp_path / name, {"prompt": "prompt"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"a = {'[' * 100}{']' * 100}", "nested over 100 levels"),
        (f"a = {'{a = ' * 50_000}", "nested over 100 levels"),
        (f"{'a.' * 50_000}a = 1", "nested over 100 levels"),
        ("".join(f"[conditions.c{number}]\n" for number in range(1001)), "conditions cannot be .*at most 1000"),
        (f"[generate]\nthink_in = '{'de,' * 1001}'", "think_in cannot be .*at most 1000"),
        (f"[capture]\nlayers = '{'0-999,' * 50_000}'", "layers cannot be .*at most 1000"),
        ("[generate]\nmax_thinking_tokens = 10_000_001", "max_thinking_tokens cannot be"),
        (f"[generate]\nsamples = {'9' * 50_000}", "not valid TOML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_study_beyond_a_limit_gets_a_short_message(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(lot.InputError, match=f"a.toml: .*{message}") as refusal:
        read_study(tmp_path / "a.toml", {})
    assert len(str(refusal.value)) < len(str(tmp_path)) + 250


def test_a_chain_of_studies_has_a_longest_length(tmp_path):
    for number in range(22):
        (tmp_path / f"{number}.toml").write_text(f"extends = '{number - 1}.toml'" if number else "title = 'First'")
    assert read_study(tmp_path / "20.toml", {})[1].title == "First"
    with pytest.raises(lot.InputError, match=r"21\.toml: extends a chain of over 20"):
        read_study(tmp_path / "21.toml", {})


def test_puzzles_have_a_greatest_number_and_size():
    with pytest.raises(lot.InputError, match="at most 100,000"):
        lot.load_task("knights-and-knaves", per_group=10**9)
    assert len(solutions.parse_solution("Ann: knight;" * 100)) == 100
    assert solutions.parse_solution("Ann: knight;" * 101) is None


@pytest.mark.parametrize(
    ("parse", "start", "piece"),
    [
        (prose.prose_lines, "", "\\frac{a"),
        (prose.prose_lines, "$ ", "\\a{}"),
        (prose.prose_lines, "$1", "a "),
        (user_message, "", "[INST]"),
        (split_response, "a</think>b", "<pad>"),
        (languages.spelling, "", "好"),
    ],
)
def test_time_is_linear_in_text_that_a_looping_model_writes(parse, start, piece):
    assert grows_linearly(lambda count: parse(start + piece * count), 4_000, 64_000)
