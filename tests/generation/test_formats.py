"""For each family's real chat template, on Qwen3's real tokenizer: the exact ids sent, and the spans that come back."""

import copy
from importlib.metadata import distribution

import pytest

import lotinterp as lot
from lotinterp.formats import FORMATS, Sampling
from lotinterp.generation import phrases
from lotinterp.generation.controls import Control, controls
from lotinterp.generation.engine import advance
from lotinterp.generation.protocol import think
from lotinterp.languages import usual_script
from lotinterp.models.format_choice import choose_format
from lotinterp.models.model import Model
from lotinterp.scripts.mask import resolve_scripts
from lotinterp.scripts.unicode import script_of
from lotinterp.settings import GenerateSettings, LoadSettings
from tests.tiny import byte_level_tokenizer, tiny_model

MARKUP = ["<bos>", "<｜User｜>", "<｜Assistant｜>", "<|start|>", "<|end|>", "<|message|>", "<|channel|>", "<|channel>",
          "<channel|>", "<|turn>", "<turn|>", "<|think|>", "[INST]", "[/INST]", "[THINK]", "[/THINK]"]  # fmt: skip
CHATML = "<|im_start|>user\nWhy?<|im_end|>\n<|im_start|>assistant\n"
THINK = ("<think>\n", "</think>", "\n\n")
# Model: the template's file, whether it writes a BOS, what precedes thinking, and the markers as its makers give them.
FAMILIES = {
    "Qwen3-8B": ("qwen3", False, CHATML, THINK),
    "Qwen3-4B-Thinking-2507": ("qwen3_thinking_2507", False, CHATML, THINK),
    "Qwen3.5-27B": ("qwen3_5_think", False, CHATML, THINK),
    "Qwen3.5-0.8B": ("qwen3_5_nothink", False, CHATML, THINK),
    # QwQ's own template is not at hand. It opens the thinking itself, as this one does.
    "QwQ-32B": ("qwen3_thinking_2507", False, CHATML, THINK),
    "DeepSeek-R1-Distill-Qwen-14B": ("deepseek_r1_distill", True, "<｜User｜>Why?<｜Assistant｜>", THINK),
    "DeepSeek-R1-Distill-Llama-8B": ("deepseek_r1_distill_v2", True, "<｜User｜>Why?<｜Assistant｜>", THINK),
    "s1.1-32B": ("qwen2_5", False, CHATML, ("<|im_start|>think\n", "<|im_start|>answer", "\n")),
    "gpt-oss-20b": (
        "gptoss",
        False,
        "<|start|>user<|message|>Why?<|end|><|start|>assistant",
        ("<|channel|>analysis<|message|>", "<|end|>", "<|start|>assistant<|channel|>final<|message|>"),
    ),
    "gemma-4-26B-A4B-it": (
        "gemma4",
        True,
        "<|think|>\n<turn|>\n<|turn>user\nWhy?<turn|>\n<|turn>model\n",
        ("<|channel>thought\n", "<channel|>", ""),
    ),
    # The template of a later Mistral model with the same markers.
    "Magistral-Small-2509": ("mistral_medium_3_5", True, "[INST]Why?[/INST]", ("[THINK]", "[/THINK]", "")),
}


@pytest.fixture(scope="module")
def tokenizer(qwen3_tokenizer):
    """With every family's markers as special tokens, and a BOS that plain encoding adds."""
    tokenizer = copy.deepcopy(qwen3_tokenizer)
    tokenizer.add_special_tokens({"bos_token": "<bos>", "extra_special_tokens": MARKUP})
    tokenizer.add_bos_token = True
    assert tokenizer.encode("a")[0] == tokenizer.bos_token_id
    return tokenizer


def model_named(name, template, tokenizer, **settings):
    text = distribution("trl").locate_file(f"trl/chat_templates/{template}.jinja").read_text()
    tokenizer.chat_template = text.replace("'<s>'", "bos_token")
    module = tiny_model(max_position_embeddings=4096)
    module.name_or_path = f"owner/{name}"
    return Model(module, LoadSettings(**settings), tokenizer)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_ids_sent_and_the_spans_back(name, tokenizer):
    template, has_bos, head, (opening, marker, after) = FAMILIES[name]

    def ids(text):
        return tokenizer.encode(text, add_special_tokens=False)

    model = model_named(name, template, tokenizer)
    # The format and its name are hashed into the ids of stored traces and activations.
    assert model.format_is_known and model.format == FORMATS[model.format_name]
    dialogue = think(model.chat, "Why?", Control(50, 50, "Okay, der", "In English:"), 0, Sampling())
    first = next(dialogue)
    text = tokenizer.decode(first.ids)
    assert text.endswith(f"{head}{opening}Okay, der")
    assert first.ids == ids(text)
    assert text.count(opening) == 1
    assert [n for n, token in enumerate(first.ids) if token == tokenizer.bos_token_id] == [0] * has_bos
    assert first.stop == marker

    thinking = ids(" Benutzer fragt.\n")
    second = advance(dialogue, thinking + ids(marker))
    assert second.ids == first.ids + thinking + ids(f"{marker}{after}In English:")
    trace = advance(dialogue, [*ids(" Because."), tokenizer.eos_token_id])
    assert trace["token_ids"][trace["thinking_start"] : trace["thinking_end"]].tolist() == thinking
    assert trace["token_ids"][trace["prefix_start"] : trace["thinking_start"]].tolist() == ids("Okay, der")
    assert (trace["thinking"], trace["answer"], trace["finish"]) == (" Benutzer fragt.\n", "Because.", "stop")


def test_a_plain_models_reply_is_its_thinking_and_its_answer(tokenizer):
    model = model_named("Qwen2.5-14B-Instruct", "qwen2_5", tokenizer)
    assert not model.format_is_known
    dialogue = think(model.plain_chat, "Why?", Control(50, 50), 0, Sampling())
    assert tokenizer.decode(next(dialogue).ids).endswith(CHATML)
    trace = advance(dialogue, tokenizer.encode("So. Answer: 4<|im_end|>", add_special_tokens=False))
    assert (trace["thinking"], trace["answer"], trace["finish"]) == ("So. Answer: 4", "So. Answer: 4", "stop")
    next(dialogue := think(model.plain_chat, "Why?", Control(50, 50), 0, Sampling()))
    with pytest.raises(lot.InputError, match="--thinking-format think"):
        advance(dialogue, tokenizer.encode("<think>\nHm", add_special_tokens=False))


def test_any_other_markers_can_be_set(tokenizer):
    chat = model_named("Other", "qwen2_5", tokenizer, thinking_markers=("<plan>", "</plan>")).chat
    request = next(think(chat, "Why?", Control(50, 50), 0, Sampling()))
    assert (tokenizer.decode(request.ids).endswith(f"{CHATML}<plan>"), request.stop) == (True, "</plan>")


@pytest.mark.parametrize(
    ("name", "sampling"),
    [
        ("Qwen3-8B", Sampling(0.6, 0.95, 20)),
        ("gpt-oss-20b", Sampling(1, 1)),
        ("gemma-4-26B-A4B-it", Sampling(1, 0.95, 64)),
    ],
)
def test_sampling_follows_the_family(name, sampling, tokenizer):
    assert model_named(name, FAMILIES[name][0], tokenizer).format.sampling == sampling


def test_a_distill_onto_qwen3_is_still_r1():
    assert choose_format(["deepseek-ai/DeepSeek-R1-0528-Qwen3-8B"], "qwen3", "", LoadSettings()).name == "r1"


def test_every_built_in_phrase_is_in_its_languages_script_and_no_two_prefixes_are_alike():
    prefixes = phrases.thinking_prefixes()
    assert len(set(prefixes.values())) == len(prefixes) > 100
    assert prefixes.keys() == phrases.answer_prefixes().keys()
    for label, prefix in prefixes.items():
        scripts = set(map(script_of, prefix + phrases.answer_prefixes()[label])) - {"Common"}
        assert scripts <= set(resolve_scripts([usual_script(label)])), label
    assert [phrases.prefix_source(prefixes[label]) for label in ("no", "nb")] == ["published", "model-translated"]


def test_system_prompts_instructions_and_the_answer_language():
    settings = {"think_in": "German", "instruct": True, "instructions": {"de": "Los:"}, "switch_for_answer": True}
    (control,) = controls(GenerateSettings.parse(settings | {"answer_language": "fr"})).values()
    tokenizer = byte_level_tokenizer()
    dialogue = think(Model(tiny_model(), LoadSettings(), tokenizer).chat, "Why?", control, 0, Sampling())
    assert "auf Deutsch.\n<|user|>Los:\n\nWhy?" in tokenizer.decode(next(dialogue).ids)
    answering = tokenizer.decode(advance(dialogue, []).ids)
    assert "en français.\n<|user|>Réponds" in answering
    assert answering.endswith("uniquement en français :")
    with pytest.raises(lot.InputError, match="Nothing would make the model think in 'de'"):
        controls(GenerateSettings.parse({"think_in": "de", "use_prefix": False}))
