"""What lotinterp 0.1.0 stored must open, whole, in every later version. The fixtures are never made again.

run/ is the study below on SmolLM2, with a second store of token states, two imported traces and probe scores.
expected.json holds what that version read from it.
"""

import html
import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lotinterp as lot
from lotinterp.capture.writing import Capture
from lotinterp.generation.chat_endpoint import ChatEngine
from lotinterp.generation.engines.auto import AutoEngine
from lotinterp.scoring.detector import LinguaDetector
from lotinterp.scoring.set_scorer import SetScorer
from tests.detectors import LID
from tests.processes import WITHOUT_CONTROLS

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-2"
STUDY = {"think_in": "en,zh", "max_questions": 3, "samples": 2, "max_thinking_tokens": 4, "max_answer_tokens": 6}
STUDY |= {"layers": [0, 29], "mixing": True, "detector": "lingua", "answer_prefix": "My pick is the"}


def contents(run, probes):
    """Every stored value, with each vector of states reduced to two numbers that depend on its order."""

    def reduced(array):
        values = np.asarray(array, np.float64)
        return np.stack([values.sum(-1), values @ np.cos(np.arange(values.shape[-1]))], -1).ravel().tolist()

    traces, numbers = lot.read_traces(run), {}
    for path in sorted(run.glob("activations/*")):
        store = lot.open_store(path)
        store = store.of(traces)
        arrays = [store.means()]
        arrays += [store.script_counts(), store.text_script_counts()] if store.manifest.settings["lens"] else []
        arrays += map(store.token_states, range(len(store) * store.manifest.settings["token_states"]))
        numbers[path.name] = [number for array in arrays for number in reduced(array)]
    numbers["probes"] = reduced(lot.load_probes(probes).weights.transpose(..., "hidden"))
    return {"traces": json.loads(traces.to_json(orient="records")), "numbers": numbers}


@pytest.fixture
def run(tmp_path):
    return Path(shutil.copytree(FIXTURE / "run", tmp_path / "run"))


def assert_rows_hold(found, expected):
    """A later version may add columns."""
    for ours, theirs in zip(found, expected, strict=True):
        assert {name: ours[name] for name in theirs} == theirs


def test_every_stored_value_is_read_back(run):
    found, expected = (
        contents(run, FIXTURE / "probes.safetensors"),
        json.loads((FIXTURE / "expected.json").read_bytes()),
    )
    assert len(expected["traces"]) == 14
    assert_rows_hold(found["traces"], expected["traces"])
    for name, numbers in expected["numbers"].items():
        assert found["numbers"][name] == pytest.approx(numbers, rel=1e-9, abs=1e-9)


def test_it_is_complete_and_gives_a_report(run):
    assert "It is not known whether the embedder could read" in lot.write_report(run).read_text()
    assert lot.status(run).complete, lot.status(run)
    assert {"diversity", "distances", "mixing", "probes"} <= {path.stem for path in run.glob("tables/*.csv")}


@pytest.mark.slow
def test_its_report_names_the_command_that_adds_the_latent_language(run, cli, no_figures, monkeypatch):
    monkeypatch.chdir(run.parent)
    page = html.unescape(lot.write_report(run).read_text())
    command = re.search(r"lotinterp (dump [^<]*--lens-positions 64)", page)[1]
    assert not (table := run / "tables" / "latent_languages.csv").exists() and cli(*shlex.split(command))[0] == 0
    assert command not in html.unescape(lot.write_report(run).read_text())
    assert pd.read_csv(table)["share"].max() > 0


def test_its_study_finds_all_its_work_done(run, monkeypatch, capsys):
    """Ids and seeds are part of the format. If they changed, a resumed study would begin again."""
    monkeypatch.setattr(AutoEngine, "open", None)
    monkeypatch.setattr(SetScorer, "score", None)
    lot.run_study("quickstart", run, **STUDY, **WITHOUT_CONTROLS)
    notes = capsys.readouterr().err
    assert all(f"{stage}: nothing is missing" in notes for stage in ("Generating", "Capturing"))


EDITED = FIXTURE.with_name("format-2-edited")


@pytest.fixture
def edited(tmp_path, monkeypatch, no_figures):
    """Three more runs of 0.1.0, on the tiny model beside them.

    `steered` has golds, spare draws, a condition at strength 0, fluency and a judge. `hosted` came from a chat
    endpoint. `imported` was scored and probed, and then imported again with other labels and an input language.
    """
    monkeypatch.chdir(shutil.copytree(EDITED, tmp_path / "edited"))
    monkeypatch.setattr(AutoEngine, "open", None)
    monkeypatch.setattr(ChatEngine, "open", None)
    monkeypatch.setattr(Capture, "write", None)
    return json.loads(Path("expected.json").read_bytes())


def assert_whole(run, expected):
    assert_rows_hold(json.loads(lot.read_traces(run).to_json(orient="records")), expected)


@pytest.mark.slow
def test_a_steered_and_judged_run_opens_whole_resumes_and_takes_a_corrected_gold(edited):
    url = lot.open_run("steered").scoring.judge_url
    before = {path: path.read_bytes() for path in Path("steered").rglob("*") if path.is_file()}
    assert_whole("steered", edited["steered"])
    assert not lot.status("steered").stages.query("stage != 'report'")["missing"].any()
    assert before == {path: path.read_bytes() for path in Path("steered").rglob("*") if path.is_file()}

    lot.run_study("study.toml", "steered", model="model", judge_url=url)
    # That release ran on lingua 2.1, so the languages are detected again. It had no measure of relevance.
    assert_whole("steered", [{k: v for k, v in row.items() if "_detected" not in k} for row in edited["steered"]])
    assert lot.status("steered").complete and lot.open_run("steered").folder.record.format == 3
    assert all(path.read_bytes() == data for path, data in before.items() if path.name != "study.toml")
    added = {path.parent.name for path in set(Path("steered").glob("scores/*/*")) - before.keys()}
    assert added == {"relevance", LinguaDetector().description.folder}

    Path("prompts.csv").write_text("question_id,prompt,gold\na,One?,7\nb,Two?,2\nc,Three?,3\n")
    lot.run_study("study.toml", "steered", model="model", judge_url=url)
    traces = lot.read_traces("steered")
    assert set(traces["gold"]) == {"7", "2", "3"} and "subject" not in traces


def test_a_hosted_run_keeps_its_ids_at_its_own_address(edited):
    engine = {"engine": "openai", "server": "chat"}
    url = lot.open_run("hosted").folder.section("engine")["base_url"]
    for _ in range(2):
        lot.generate("service", "prompts.csv", "hosted", base_url=url, **engine)
        assert_whole("hosted", edited["hosted"])
    with pytest.raises(lot.InputError, match="base_url"):
        lot.generate("service", "prompts.csv", "hosted", base_url="https://127.0.0.1/v1", **engine)


def test_stale_results_of_format_2_stop_counting_and_the_others_stay(edited):
    traces = lot.read_traces("imported")
    assert traces["thinking"].tolist() == [row["thinking"] for row in edited["imported"]]
    assert "answer_detected" not in traces and lot.status("imported").next_command == "lotinterp score imported"
    lot.score("imported", detector=LID)
    lot.import_traces("traces.csv", "imported")
    assert set(lot.read_traces("imported")["answer_detected"]) == {"en"} and len(lot.dump("model", "imported")) == 24
    lot.write_report("imported")
    assert pd.read_csv("imported/tables/probes.csv")["target"].tolist() == ["thinking_language"]


def test_runs_of_format_2_merge_whole(edited):
    lot.merge_runs(["steered", "hosted"], "merged")
    assert_whole(lot.open_run("merged").select(model="model"), edited["steered"])
    assert len(lot.open_store("merged")) == len(lot.open_store("steered")) > 0
