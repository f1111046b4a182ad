"""Formats that are read from chat templates. The reference is transformers' own rendering of the same template."""

import copy
import json
import re
import shutil
from importlib.metadata import distribution
from pathlib import Path

import pytest

import lotinterp as lot
from lotinterp.generation.controls import Control
from lotinterp.generation.engine import EngineSpec, advance
from lotinterp.generation.token_engine import TokenEngine
from lotinterp.models.chat import Chat
from lotinterp.models.format_choice import choose_format
from lotinterp.scripts.vocabulary import Vocabulary
from lotinterp.settings import EngineSettings, LoadSettings
from tests.tiny import TEMPLATE, byte_level_tokenizer, tiny_model

TEMPLATES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted(Path(distribution("trl").locate_file("trl/chat_templates")).glob("*.jinja"))
    if not path.stem.endswith("_training")
}
# These only strip a closing marker, or tell the model in words that it may reason before it calls a tool.
MERELY_MENTION = re.compile("lfm2_v3|qwen3_coder.*")
REASONING = [
    name
    for name, text in TEMPLATES.items()
    if re.search("think|reasoning", text) and not MERELY_MENTION.fullmatch(name)
]
# What follows the prompt in the families whose templates drop a finished turn's reasoning.
DROPPED = {
    "deepseek_r1_distill|deepseekv3$|deepseekv3_v2": "<｜Assistant｜><think>\nHm.\n</think>\n\nSo.",
    "deepseekv3_v[56]": "<｜Assistant｜><think>Hm.</think>So.",
    "gemma4": "<|turn>model\n<|channel>thought\nHm.\n<channel|>So.",
    "olmo3_think": "assistant\n<think>Hm.\n</think>\n\nSo.",
    "smollm3": "assistant\n<think>\nHm.\n</think>\n\nSo.",
}
USER = {"role": "user", "content": "Why?"}


def tokenizer_with(template):
    tokenizer = copy.copy(byte_level_tokenizer())
    tokenizer.chat_template = template
    return tokenizer


def engine(name, template, family="llama", **settings):
    module = tiny_model(family, max_position_embeddings=4096, num_hidden_layers=1)
    module.name_or_path = name
    return TokenEngine(
        EngineSpec(module, LoadSettings(**settings), EngineSettings(), tokenizer=tokenizer_with(template))
    )


def sent(engine, prefix=""):
    return engine.model.chat.decode(next(engine.dialogue("Why?", Control(50, 50, prefix), 0, {})).ids)


@pytest.mark.parametrize("name", REASONING)
def test_a_trace_is_written_as_each_reasoning_template_writes_it(name):
    tokenizer, choice = tokenizer_with(TEMPLATES[name]), choose_format(["folder"], "", TEMPLATES[name], LoadSettings())
    chat = Chat(tokenizer, Vocabulary.of(tokenizer), choice.format, frozenset(), 2**20, choice.refusal)
    ours = chat.decode(chat.opening("Why?") + chat.encode("Hm.") + chat.closing("So.", with_before=True))
    turn = {"role": "assistant", "content": "So."} | dict.fromkeys(["reasoning_content", "thinking"], "Hm.")
    theirs = tokenizer.apply_chat_template([USER, turn], tokenize=False, enable_thinking=True)
    assert choice.thinks
    if "Hm." in theirs:
        assert theirs.partition("Why?")[2].startswith(ours.partition("Why?")[2])
    else:
        assert ours.endswith(next(text for family, text in DROPPED.items() if re.match(family, name)))


def test_no_other_template_is_taken_for_a_reasoning_one():
    others = {
        name: choose_format(["folder"], "", TEMPLATES[name], LoadSettings()) for name in {*TEMPLATES} - {*REASONING}
    }
    assert len(REASONING) > 60 and len(others) > 30
    assert [name for name, choice in others.items() if choice.thinks] == []


@pytest.mark.parametrize(
    ("name", "family", "template"),
    [
        ("checkpoint-500", "qwen3", "qwen3_instruct_2507"),
        ("Qwen/Qwen3-4B-Instruct-2507", "qwen3", "qwen3_instruct_2507_v2"),
        ("Qwen/Qwen3-Coder-30B-A3B-Instruct", "qwen3_moe", "qwen3_coder"),
        ("deepseek-ai/DeepSeek-V3", "llama", "deepseekv3_v3"),
        ("LiquidAI/LFM2.5-1.2B-Instruct", "llama", "lfm2_2_5_v4"),
    ],
)
def test_a_model_that_does_not_think_is_told_to_only_by_a_prefix(name, family, template):
    plain = engine(name, TEMPLATES[template], family)
    prompt = plain.model.tokenizer.apply_chat_template([USER], tokenize=False, add_generation_prompt=True)
    assert sent(plain) == prompt
    assert sent(plain, "Also") == f"{prompt}<think>\nAlso"
    # Traces that were drawn after <think> must not be taken for these.
    told = engine(name, TEMPLATES[template], family, thinking_format=plain.model.format_name)
    assert sent(told) == f"{prompt}<think>\n" and told.identity != plain.identity


@pytest.mark.parametrize(
    ("name", "template"),
    [
        ("tiny", TEMPLATE),
        ("Qwen3-4B-Instruct-2507-tuned", TEMPLATES["qwen3"]),
        ("Qwen3-4B-Instruct-2507-thinking", TEMPLATES["qwen3_instruct_2507"]),
    ],
    ids=["a template of its own", "a switch", "its name"],
)
def test_a_qwen3_that_may_think_keeps_the_identity_of_its_traces(name, template):
    assert engine(name, template, "qwen3").identity["thinking_format"] == {
        "opening": "<think>\n",
        "before": "\n",
        "marker": "</think>",
        "after": "\n\n",
        "template_options": {"enable_thinking": True},
    }


def test_deepseeks_switch_is_also_set_for_a_named_format():
    assert sent(engine("V3.1", TEMPLATES["deepseekv3_v5"], thinking_format="r1")).endswith("<｜Assistant｜><think>\n")


def test_a_template_that_always_closes_thinking_gets_no_second_opening():
    closed = engine("tuned", TEMPLATE + "<think></think>")
    assert sent(closed).endswith("<|assistant|><think></think>")
    with pytest.raises(lot.InputError, match="cannot be made to think"):
        sent(closed, "Also")


def test_a_known_format_without_a_template_sends_bare_text_only_on_request():
    with pytest.raises(lot.InputError, match="has no chat template"):
        sent(engine("DeepSeek-R1-copy", None))
    assert sent(engine("DeepSeek-R1-copy", None, thinking_format="r1")) == "<s>Why?\n<think>\n"
    assert sent(engine("base", None)) == "<s>Why?\n"


def test_unknown_markers_that_the_prompt_opens_are_used():
    exaone = engine("EXAONE-Deep", TEMPLATE + "{% if add_generation_prompt %}{{ '<thought>\\n' }}{% endif %}")
    chat, dialogue = exaone.model.chat, exaone.dialogue("Why?", Control(50, 50), 0, {})
    assert chat.decode(next(dialogue).ids).endswith("<|assistant|><thought>\n")
    advance(dialogue, chat.encode("Hm.\n</thought>"))
    trace = advance(dialogue, chat.encode("So.</s>"))
    assert (trace["thinking"], trace["answer"], trace["finish"]) == ("Hm.\n", "So.", "stop")
    assert sent(exaone, "Also").endswith("<|assistant|><thought>\nAlso")


def test_unknown_markers_that_cannot_be_read_are_never_taken_as_plain():
    for prefix in ("", "Also"):
        with pytest.raises(lot.InputError, match=r"mentions <\|begin_of_thought\|>.*--thinking-markers"):
            sent(engine("other", "Start with <|begin_of_thought|>." + TEMPLATE), prefix)
    silent = engine("other", TEMPLATE)
    reply = silent.model.chat.encode("<thought>Hm.</thought>So.</s>")
    next(dialogue := silent.dialogue("Why?", Control(50, 50), 0, {}))
    with pytest.raises(lot.InputError, match=r"with <thought>.*--thinking-markers"):
        advance(dialogue, reply)
    next(dialogue := silent.dialogue("Why? Start with <thought>.", Control(50, 50), 0, {}))
    assert advance(dialogue, reply)["finish"] == "stop"


def test_generation_says_once_which_format_it_uses_and_why(tiny_folder, tmp_path, capsys):
    folder = Path(shutil.copytree(tiny_folder, tmp_path / "glm"))
    (folder / "chat_template.jinja").unlink()
    config = json.loads((folder / "tokenizer_config.json").read_text())
    config["chat_template"] = [{"name": "default", "template": TEMPLATES["glm4_7"]}]
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    line = f"Thinking format of {folder}: think (<think> as in the template), because its chat template writes"
    for times in (1, 0):
        lot.generate(folder, ["Why?", "How?"], tmp_path / "run", max_thinking_tokens=2, max_answer_tokens=2)
        assert capsys.readouterr().err.count(line) == times
