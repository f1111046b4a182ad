"""Greedy traces from a real vLLM and a real llama.cpp, against those from transformers."""

import json
import subprocess

import pytest

import lotinterp as lot
from lotinterp.generation.vllm_requests import PLUGIN
from tests.gguf_export import write_gguf
from tests.real_engines import LLAMA_SERVER, VLLM_PYTHON, server, vllm_environment
from tests.reasoner import REASONER
from tests.reasoner.corpus import variant_questions
from tests.tiny import SMOL

pytestmark = pytest.mark.engines

PROMPTS = ["Name an animal.", "What is 1 + 2 + 4?"]
GREEDY = {"think_in": ["en", "zh"], "temperature": 0, "max_thinking_tokens": 10, "max_answer_tokens": 3}
CONDITIONS = {
    "unmasked": {},
    "masked": {"scripts": ["Han"]},
    "answer too": {"scripts": ["Cyrillic"], "mask_answer": True, "think_in": ["ru"]},
}
VLLM_SERVER = [VLLM_PYTHON, "-m", "vllm.entrypoints.openai.api_server", "--model", REASONER, "--dtype", "float32"]
VLLM_SERVER += ["--enforce-eager", "--max-model-len", 1024, "--max-num-seqs", 8, "--max-num-batched-tokens", 256]


def contents(traces):
    columns = ["prompt", "thinking_language", "thinking", "answer", "finish", "thinking_start", "thinking_end"]
    return traces[columns].assign(ids=traces["token_ids"].map(list)).to_dict("records")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    runs = {
        name: lot.generate(REASONER, PROMPTS, tmp_path_factory.mktemp("run"), **GREEDY | own)
        for name, own in CONDITIONS.items()
    }
    assert contents(runs["masked"]) != contents(runs["unmasked"])
    return {name: contents(traces) for name, traces in runs.items()}


def toml_table(values):
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in values.items())


def test_a_study_on_vllm_in_process_and_its_capture_afterwards(expected, tmp_path):
    sections = {"generate": GREEDY, "score": {"metrics": []}, "engine": {"engine": "vllm", "batch_size": 8}}
    sections |= {f'conditions."{name}"': own for name, own in CONDITIONS.items()}
    cuts = {f"cut at {share}": {"cut_at": share} for share in (0, 0.3, 0.7, 1)}
    sections |= {f'conditions."{name}"': own for name, own in cuts.items()}
    text = "".join(f"[{name}]\n{toml_table(values)}" for name, values in sections.items())
    (tmp_path / "study.toml").write_text(toml_table({"model": REASONER, "prompts": PROMPTS}) + text)
    command = [VLLM_PYTHON, "-m", "lotinterp", "run", tmp_path / "study.toml", "--out", tmp_path / "run"]
    command += ["--engine-options.enforce_eager", "true", "--engine-options.max_num_batched_tokens", "256"]
    done = subprocess.run(command, env=vllm_environment(tmp_path, masks=True), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    assert done.stdout.splitlines()[-1] == str(tmp_path / "run" / "report.html")
    assert done.stderr.index("MPClient: complete") < done.stderr.index("Capturing")
    traces = lot.read_traces(tmp_path / "run")
    assert {name: contents(rows) for name, rows in traces.groupby("condition")} == expected | dict.fromkeys(
        cuts, expected["unmasked"]
    )
    assert len(lot.open_store(tmp_path / "run").trace_ids()) == len(traces)


def test_a_vllm_server_with_the_plug_in(expected, tmp_path):
    command = [*VLLM_SERVER, "--logits-processors", PLUGIN]
    with server(command, tmp_path / "log", vllm_environment(tmp_path, masks=True)) as url:
        for name, own in CONDITIONS.items():
            traces = lot.generate(REASONER, PROMPTS, tmp_path / name, engine="openai", base_url=url, **GREEDY | own)
            assert contents(traces) == expected[name]


def check_unmasked_server(model, marker, looping, tmp_path, **engine):
    """`marker` is one that the model writes, and under the settings `looping` it falls into a loop."""

    def on_both(name, prompts, **settings):
        traces = lot.generate(model, prompts, tmp_path / name, **GREEDY | settings, **engine)
        assert contents(traces) == contents(lot.generate(model, prompts, tmp_path / f"{name}-2", **GREEDY | settings))
        return traces

    original = on_both("greedy", PROMPTS)
    assert contents(lot.continue_traces(model, tmp_path / "greedy", cut_at=0.5, **engine)) == contents(original)
    with pytest.raises(lot.InputError, match="cannot apply script masks"):
        lot.generate(model, PROMPTS, tmp_path / "masked", scripts="Han", **GREEDY, **engine)
    closed = on_both("closed", PROMPTS, thinking_markers=("<think>\n", marker), think_in="en", max_thinking_tokens=600)
    assert (closed["finish"] != "budget").all()
    looped = on_both("looped", PROMPTS[:1], think_in="en", prefixes={"en": looping}, max_thinking_tokens=900)
    assert looped["finish"].item() == "loop" and (looped["thinking_end"] - looped["thinking_start"]).item() < 600
    sampled = {"temperature": 2.0, "top_k": 0, "top_p": 1.0, "samples": 8, "think_in": "de", "max_thinking_tokens": 30}
    # The synthetic model makes a choice while it thinks about this question.
    prompts = list(variant_questions("settling"))[:1]
    runs = [lot.generate(model, prompts, tmp_path / f"seed{n}", seed=n, **GREEDY | sampled, **engine) for n in (0, 1)]
    assert len({text for traces in runs for text in traces["thinking"]}) > 8
    chat = lot.generate(
        model, PROMPTS, tmp_path / "chat", server="chat", max_thinking_tokens=300, max_answer_tokens=300, **engine
    )
    assert (chat["answer"] != "").all()


def test_a_vllm_server_without_the_plug_in(tmp_path):
    looping = "Sawa, mtumiaji anauliza kuhusu chaguo. Subiri,"
    with server(VLLM_SERVER, tmp_path / "log", vllm_environment(tmp_path, masks=False)) as url:
        check_unmasked_server(REASONER, "</think>", looping, tmp_path, engine="openai", base_url=url)


@pytest.mark.thorough
def test_a_llama_cpp_server(smol, tmp_path):
    write_gguf(*smol, tmp_path / "smol.gguf")
    exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
    with server([LLAMA_SERVER, "--model", tmp_path / "smol.gguf", "--ctx-size", 1024, *exact], tmp_path / "log") as url:
        check_unmasked_server(
            SMOL, " a ", "ha " * 20 + "ha", tmp_path, engine="openai", base_url=url, served_model="smol.gguf"
        )


@pytest.mark.parametrize(
    ("options", "masks"),
    [
        pytest.param(
            {"tensor_parallel_size": 2, "num_gpu_blocks_override": 9},
            False,
            id="first runner, compiled, tensor-parallel, pre-empted",
            marks=pytest.mark.thorough,
        ),
        pytest.param({"enforce_eager": True, "max_num_batched_tokens": 256}, True, id="second runner, masked"),
    ],
)
def test_steered_and_erased_traces_on_vllm_equal_those_on_transformers(options, masks, tmp_path):
    command = [VLLM_PYTHON, "-m", "tests.generation.edits_on_vllm", json.dumps(options), *["Latin"] * masks]
    environment = vllm_environment(tmp_path, masks=masks)
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-6000:]
    traces = json.loads(done.stdout.splitlines()[-1])
    assert traces["vllm"] == traces["vllm from its cache"] == traces["transformers"]
    assert len({tuple(ids) for name, ids in traces["vllm"].items() if name.endswith(": 0")}) >= 4
