"""Every mistake in a file, a study or a flag ends in status 2 and one line that names its place and cause."""

import gzip
import io
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import lotinterp as lot
from lotinterp.readers.archives import zipfile

TRACE = {"prompt": "2+2?", "response": "<think>hm</think>4"}


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def table(writer, rows):
    getattr(pd.DataFrame(rows), writer)(file := io.BytesIO(), index=False)
    return file.getvalue()


def archive(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as written:
        for name, text in members.items():
            written.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


@pytest.fixture
def refused(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("traces.jsonl").write_text(lines(TRACE))
    Path("prompts.txt").write_text("Why?\n")
    Path("base.toml").write_text("model = './model'\nprompts = 'prompts.txt'\nactivations = false\n")

    def check(command, message, files=()):
        for name, content in dict(files).items():
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        status, output, error = cli(*shlex.split(command))
        assert (status, output) == (2, "")
        (line,) = error.splitlines()
        assert re.search(f"^lotinterp: .*{message}", line)
        assert not Path("out").exists()

    return check


BAD_TRACES = {
    "empty.jsonl": ("", "holds no rows"),
    "cut.jsonl": (lines(TRACE) + '{"prompt": "a', "line 2: not valid JSON: EOF while parsing a string at column 13"),
    "pretty.jsonl": (json.dumps([TRACE], indent=1), "line 1: .*belongs in a .json file"),
    "hollow.jsonl": ("{}\n", "line 1: a trace needs .*found nothing"),
    "numbers.jsonl": ("1\n", "line 1: expected a JSON object"),
    "deep.jsonl": ("[" * 100_000, "line 1: .*nested too deeply"),
    "bare.jsonl": (lines(TRACE, {"prompt": "a"}), "line 2: a trace needs"),
    "nested.jsonl": (lines(TRACE | {"thinking": {"a": 1}}), "line 1: thinking must be text"),
    "roles.jsonl": (lines({"messages": [{"content": "a"}]}), "line 1: .*'role' is missing"),
    "finish.jsonl": (lines(TRACE | {"finish_reason": "stpo"}), "line 1: .*Did you mean 'stop'"),
    "twice.jsonl": (lines(*[TRACE | {"trace_id": "a"}] * 2), "line 2: trace_id 'a' occurs twice"),
    "tokens.jsonl": (lines({"token_ids": [1, -1]}), "line 1: token_ids must be"),
    "harness.jsonl": (lines({"doc_id": 0, "resps": [["a"]], "arguments": {}}), "line 1: .*'gen_args_0' is missing"),
    "replies.jsonl": (lines({"object": "chat.completion", "choices": []}), "1 replies without any choice"),
    "comma.json": ('[\n{"response": "a"},\n]', "trailing comma at line 3"),
    "joined.json": (json.dumps([TRACE], indent=1) * 2, "trailing characters at line 6"),
    "two.json": (json.dumps({"results": [TRACE], "data": [TRACE]}), "'results' and 'data' both hold rows"),
    "latin.json": ('[\n"größer"]'.encode("cp1252"), "line 2: the text is not UTF-8"),
    "odd.csv": ("prompt,response\na,b".encode("utf-16")[:-1], "damaged"),
    "ragged.csv": ("prompt,response\na,b,c\n", "line 2: 3 cells, where the header has 2"),
    "quotes.csv": ('prompt,response\na,"b\nc,d\n', "line 2: cannot read the quotes"),
    "columns.csv": ("prompt,response,response\na,b,c\n", "line 1: the column 'response' occurs twice"),
    "joined.csv": ("\ufeffprompt,response\na,b\n\ufeffPrompt,Response\nc,d\n", "line 3: the header occurs again"),
    "numpy.csv": ("prompt,responses\na,['b' 'c']\n", "line 2: responses looks like a list"),
    "sample.tsv": ("response\tsample\na\t1.5\n", "line 2: sample must be a whole number"),
    "plain.csv.gz": ("prompt,response\na,b\n", "damaged: Not a gzipped file"),
    "cut.jsonl.gz": (gzip.compress(lines(TRACE).encode(), mtime=0)[:-5], "damaged"),
    "cut.parquet": (table("to_parquet", [TRACE])[:-9], "damaged"),
    "verdict.parquet": (table("to_parquet", [TRACE | {"correct": "B"}]), "row 1: a verdict must be true or false"),
    "text.xlsx": ("prompt,response\na,b\n", "damaged"),
    "zip.xlsx": (archive({"a.txt": "a"}), "cannot read the workbook"),
    "date.xlsx": (table("to_excel", [TRACE | {"prompt": pd.Timestamp(2024, 1, 2)}]), "row 2: prompt must be text"),
    "zip.eval": (archive({"a.txt": "a"}), "not an Inspect log"),
    "list.eval": (archive({"header.json": "[]", "samples/1.json": "{}"}), "not an Inspect log"),
    "cut.eval": (archive({"header.json": "{}", "samples/1.json": "{"}), "samples/1.json: not valid JSON"),
    "traces.pkl": ("", "cannot read this kind of file"),
}


@pytest.mark.parametrize("name", BAD_TRACES)
def test_a_bad_file_of_traces(refused, name):
    content, message = BAD_TRACES[name]
    refused(f"import traces.jsonl {name} --out out", f"{name}.*{message}", {name: content})
    if name.startswith("cut."):
        refused(f"dump {name} --model ./model --out out", f"{name}.*{message}")


BAD_PROMPTS = {
    "blank.txt": ("\n \n", "holds no rows"),
    "same.txt": ("a\nb\na\n", "line 3: this question, or its id, occurs twice"),
    "headless.csv": ("Why?\nHow?\n", "no header"),
    "gap.csv": ("id,prompt\n1,a\n2,\n", "line 3: no prompt"),
    "listed.jsonl": (lines({"prompt": ["a"]}), "line 1: prompt must be text"),
    "options.csv": ("prompt,options\na,yes or no\n", "line 2: options must be a list"),
    "none.json": (lines({"prompt": "a", "options": []}), "item 1: options must be a list"),
    "country.json": (lines({"prompt": "a", "options": {"tea": "UK"}}), "item 1: .*a list of its countries"),
}


@pytest.mark.parametrize("name", BAD_PROMPTS)
def test_a_bad_file_of_prompts(refused, name):
    content, message = BAD_PROMPTS[name]
    refused(f"generate {name} --model ./model --out out", f"{name}.*{message}", {name: content})


@pytest.mark.parametrize(
    ("task", "content", "message"),
    [
        ("mgsm", "question,answer\na,many\n", "the answer must be a number"),
        ("mgsm", "question,answer,language\na,1,ko\n", "no language 'ko'"),
        ("mmmlu", "question,choices,answer,subject\na,['w' 'x' 'y' 'z'],1,philosophy\n", "a list of four options"),
        ("mmmlu", "question,a,b,c,d,answer,subject\na,w,x,y,z,4,philosophy\n", "A to D, or 0 to 3"),
        ("mmmlu", "question,a,b,c,d,answer,subject\na,w,x,y,z,A,filosophy\n", "Did you mean 'philosophy'"),
        ("knights-and-knaves", "quiz,gold\na,Ann lies\n", "cannot read 'Ann lies'"),
    ],
)
def test_a_bad_source_of_a_task(refused, task, content, message):
    command = f"run base.toml --prompts {task} --source en.csv --dry-run"
    refused(command, f"en.csv, line 2: .*{message}", {"en.csv": content})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("model = Qwen", "not valid TOML: .*line 1, column 9"),
        ("title = 'größer'".encode("cp1252"), "line 1: the text is not UTF-8"),
        ("modle = 'a'", "Did you mean 'model'"),
        ("extend = 'quickstart'", "Did you mean 'extends'"),
        ("seed = 1", "Did you mean 'generate.seed'"),
        ("[Generate]", "Did you mean 'generate'"),
        ("[generate]\nTHINK-IN = 'de'", "Did you mean 'generate.think_in'"),
        ("[generate]\nxyzzy = 1", "'generate.xyzzy'. Choose from: think_in, samples"),
        ("[generate]\nmodel = 'a'", "Did you mean 'model', above the first section"),
        ("[capture]\nsamples = 1", "Did you mean 'generate.samples'"),
        ("[conditions.'a long name [2]']\ntop_kk = 1", r"Did you mean 'conditions.a long name \[2\].top_k'"),
        ("[conditions]\nhot = 1.2", "conditions.hot cannot be 1.2"),
        ("generate = 3", "generate cannot be 3"),
        ("prompts = 3", "prompts cannot be 3"),
        ("[generate]\nsamples = true", "generate.samples cannot be True"),
        ("[generate]\nthink_in = {de = 1}", "generate.think_in cannot be"),
        ("[generate]\ntemperature = nan", "generate.temperature cannot be nan"),
        ("[capture]\nlayers = '9-3'", "capture.layers cannot be '9-3': a range must rise"),
        ("[capture]\nlayers = [true]", "capture.layers cannot be"),
        ("[load]\nthinking_markers = ['<a>']", "load.thinking_markers cannot be"),
        ("[engine.engine_options.extra_headers]\nAuthorization = 'a'", "belongs in an environment variable"),
        ("extends = 'bad.toml'", "the study extends itself"),
        ("extends = 'quikstart'", "Did you mean 'quickstart'"),
    ],
)
def test_a_bad_study(refused, content, message):
    refused("run bad.toml --dry-run", f"bad.toml.*{message}", {"bad.toml": content})


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("imprt traces.jsonl", "import"),
        ("import traces.jsonl", "--out"),
        ("import absent.jsonl --out out", "absent.jsonl: no such file"),
        ("import traces.jsonl --out out --set model", "--set takes NAME=VALUE"),
        ("import traces.jsonl --out out --set finish=done", "line 1: unknown finish 'done'"),
        ("import traces.jsonl --out out --column gold=promt", "Did you mean 'prompt'"),
        ("import traces.jsonl --out prompts.txt", "prompts.txt"),
        ("generate . --model ./model --out out", "where a file is needed"),
        (f"generate {'x' * 300} --model ./model --out out", "name too long"),
        ("generate prompts.txt --model ./model --out out --sampels 2", "--samples"),
        ("generate prompts.txt --model ./model --out out --samples two", "samples.*two"),
        ("generate prompts.txt --model ./model --out out --engine vlm", "engine.*vlm"),
        (f"run {'x' * 300} --dry-run", "no such file or bundled study"),
        ("run base.toml --dry-run --temprature 1", "--temperature"),
        ("run base.toml --dry-run --scorers absent.py:waits", "absent.py"),
        ("run base.toml --dry-run --top-p 1.5", "top_p cannot be"),
        ("run base.toml --dry-run --scripts Latn,Cyrilic", "Did you mean 'Cyrillic'"),
        ("run base.toml --dry-run --think-in de --prefixes.all So", "prefixes has text for 'all'"),
        ("run base.toml --dry-run --think-in de,de", "one language twice"),
        ("run base.toml --dry-run --layers 0-99999999999", "a range must rise and end below 1000"),
        ("run base.toml --dry-run --subjects all", "subjects selects from a task"),
        ("run base.toml --dry-run --preset base.toml", "base.toml: unknown setting"),
        ("dump traces.jsonl --model ./model --out out --lens-share 0", "lens_share cannot be"),
        ("score absent", "absent: no such folder"),
        ("probe absent --target gold --folds 1", "folds cannot be"),
        ("export absent --to a.csv", "absent: no such folder"),
        ("export absent --to a.cvs", r"a.cvs: .*Did you mean '\.csv'"),
    ],
    ids=lambda value: value[:60],
)
def test_a_bad_flag(refused, command, message):
    refused(command, message)


@pytest.mark.parametrize(
    "call",
    [
        lambda out: lot.generate("./model", ["Why?"], out, Sample=2),
        lambda out: lot.run_study("quickstart", out, sampels=2),
        lambda out: lot.estimate_study("quickstart", n_samples=2),
    ],
)
def test_a_misspelt_keyword(call, tmp_path):
    with pytest.raises(lot.InputError, match="Did you mean 'samples'"):
        call(tmp_path / "out")


def test_a_column_that_is_set_under_a_misspelt_name_is_pointed_out(tmp_path, capsys):
    (tmp_path / "a.jsonl").write_text(lines(TRACE))
    lot.read_traces(tmp_path / "a.jsonl", values={"modle": "m", "lab": "ours"})
    (line,) = capsys.readouterr().err.splitlines()
    assert "new column 'modle', where 'model' may have been meant" in line
