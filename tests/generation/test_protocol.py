"""The thinking protocol, played against scripted replies."""

import pytest

from lotinterp.errors import InputError
from lotinterp.formats import Sampling
from lotinterp.generation.controls import Control
from lotinterp.generation.engine import Request, advance
from lotinterp.generation.protocol import think
from lotinterp.models.model import Model
from lotinterp.settings import LoadSettings
from tests.tiny import byte_level_tokenizer, tiny_model

TOKENIZER = byte_level_tokenizer()
END = TOKENIZER.eos_token_id
HEAD = "<s><|user|>Why?\n<|assistant|><think>\nAlso,"


def ids(text):
    return TOKENIZER.encode(text, add_special_tokens=False)


def play(thinking, answer, prompt="Why?"):
    chat = Model(tiny_model(), LoadSettings(), TOKENIZER).chat
    dialogue = think(chat, prompt, Control(5000, 5000, "Also,", "In English:"), 0, Sampling())
    first = next(dialogue)
    second = advance(dialogue, thinking)
    assert isinstance(second, Request)
    return first, second, advance(dialogue, answer)


def span(trace, part):
    return TOKENIZER.decode(trace["token_ids"][trace[f"{part}_start"] : trace[f"{part}_end"]])


@pytest.mark.parametrize(
    "thinking",
    [
        ids(" so.") + ids("</think>"),
        ids(" so.</think>"),
        ids(" so.") + [token for character in "</think>" for token in ids(character)],
        ids(" so.</think>.</"),
    ],
)
def test_a_closing_marker_is_found_in_whichever_tokens(thinking):
    first, second, trace = play(thinking, [*ids(" Yes."), END])
    assert TOKENIZER.decode(first.ids) == HEAD
    assert TOKENIZER.decode(second.ids) == f"{HEAD} so.</think>\n\nIn English:"
    assert (trace["thinking"], trace["answer"], trace["finish"]) == (" so.", "Yes.", "stop")
    assert (span(trace, "thinking"), span(trace, "answer")) == (" so.", " Yes.")


@pytest.mark.parametrize("ending", [[], [END], ids("€")[:2]])
def test_thinking_that_does_not_close_is_closed_without_a_broken_character(ending):
    _, second, trace = play(ids(" so") + ending, [END])
    assert TOKENIZER.decode(second.ids) == f"{HEAD} so\n</think>\n\nIn English:"
    assert (trace["thinking"], trace["finish"]) == (" so", "budget")


def test_an_answer_that_is_cut_off_is_not_finished():
    trace = play(ids("</think>"), ids(" Y") + ids("€")[:1])[2]
    assert (trace["thinking"], trace["answer"], trace["finish"]) == ("", "Y", "length")


def test_a_marker_quoted_in_the_prompt_moves_no_span():
    trace = play(ids(" so</think>"), [END], prompt="Explain <think> and </think>")[2]
    assert span(trace, "thinking") == " so"


def test_the_budgets_never_reach_past_the_context():
    room = play([], [])[0].max_tokens
    _, second, _ = play([70] * room, [])
    assert len(second.ids) + second.max_tokens == 512
    with pytest.raises(InputError, match="no room to think"):
        play([], [], prompt="x " * 600)


def test_a_tokenizer_that_drops_spaces_is_refused():
    from copy import deepcopy

    from tokenizers import pre_tokenizers

    broken = deepcopy(TOKENIZER)
    broken.backend_tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    with pytest.raises(InputError, match="does not give back what it encodes"):
        _ = Model(tiny_model(), LoadSettings(), broken).chat
