"""Splitting a response that was saved as text into its thinking and its answer."""

import re
from typing import NamedTuple

from lotinterp.formats import FORMATS


class Split(NamedTuple):
    thinking: str
    # None when thinking never closes.
    answer: str | None
    # Whether the text holds an opening marker. Many chat templates write it themselves, and it is not saved.
    opened: bool


def _closing(marker: str, after: str) -> str:
    # Where a header announces the answer, the marker only ends a message, and other messages may come between.
    if header := re.search(r"<\|channel\|>.*", after):
        return f"(?:{re.escape(marker + after[: header.start()])})?{re.escape(header.group())}"
    return re.escape(marker + after.strip())


# Opening pattern: closing pattern.
_MARKERS = {re.escape(row.opening.strip()): _closing(row.marker, row.after) for row in FORMATS.values() if row.marker}
# Gemini puts the summary of its thinking between these.
_MARKERS["<thought>"] = "</thought>"
# What skip_special_tokens leaves of gpt-oss, s1 and Gemma 4. Of Gemma's closing marker it leaves nothing.
_STRIPPED = {
    r"analysis(?:(?![\sa-z:,.])|(?=(?s:.*)assistantfinal))": "assistantfinal",
    r"think\r?\n": r"\nanswer:?(?:\r?\n|\Z)",
    r"thought\r?\n": r"(?!)",
}
_ANY_CLOSING = re.compile("|".join([*_MARKERS.values(), "assistantfinal"]))
_ANY_OPENING = re.compile("|".join(_MARKERS))
_FAMILIES = [(re.compile(opening), re.compile(closing)) for opening, closing in (_MARKERS | _STRIPPED).items()]
_TURN_START = re.compile(r"(?:\s|<s>|<bos>|<\|(?:im_)?start\|>assistant|<｜Assistant｜>|<\|turn>model)*")
_END_TOKENS = (
    *("<|im_end|>", "<|endoftext|>", "<|return|>", "<|end|>", "<|eot_id|>", "<turn|>", "<｜end▁of▁sentence｜>"),
    *("</s>", "<eos>", "<pad>", "<seed:eos>"),
)
# Matched in the reversed text, since a padded batch ends in thousands of them.
_ENDING = re.compile(rf"(?:{'|'.join(re.escape(token[::-1]) for token in _END_TOKENS)}|\s)*+")
# No chat template puts more characters between the user's message and the opening marker.
_HEADER_CHARACTERS = 80


def split_response(response: str, prompt: str = "") -> Split:
    """Thinking and answer without their markers. `prompt` tells which markers the response merely repeats."""
    text = _without_echo(response, prompt.strip())
    closing, opened = _ANY_CLOSING, False
    for opening, own_closing in _FAMILIES:
        if found := opening.match(text):
            # A model that opened one way closes that way. Any other family's marker is just text.
            text, closing, opened = text[found.end() :], own_closing, True
            break
    mentioned = {marker.group() for marker in closing.finditer(prompt)}
    end = next((marker for marker in closing.finditer(text) if not _is_quoted(marker, mentioned)), None)
    if end is None:
        return Split(_without_end_tokens(text), None, opened)
    return Split(text[: end.start()].strip(), _without_end_tokens(text[end.end() :]), opened)


def _without_echo(response: str, prompt: str) -> str:
    """The response from where the model's turn begins, also where the whole sequence was decoded."""
    turn = _TURN_START.match(response)
    text = response[turn.end() if turn else 0 :]
    if not prompt or _ANY_OPENING.match(text) or (start := text.find(prompt)) < 0:
        return text
    end = start + len(prompt)
    # A rendered prompt may itself end in the opening marker.
    for opening in _ANY_OPENING.finditer(text, start, end + _HEADER_CHARACTERS):
        if opening.end() >= end and not _ANY_CLOSING.search(text, 0, start):
            return text[opening.start() :]
    return text


def _is_quoted(marker: re.Match[str], mentioned: set[str]) -> bool:
    """A marker that the prompt mentions, and that stands inside a sentence."""
    before, after = marker.string[marker.start() - 1 : marker.start()], marker.string[marker.end() : marker.end() + 1]
    return marker.group() in mentioned and before in list(" `'\"“„«「(") and after not in ("", "\r", "\n")


def _without_end_tokens(text: str) -> str:
    ending = _ENDING.match(text[::-1])
    return text[: len(text) - (ending.end() if ending else 0)].lstrip()
