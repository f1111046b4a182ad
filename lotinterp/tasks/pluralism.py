"""Which of a survey's options an answer picks."""

import json
import re
from functools import lru_cache
from typing import Any

from lotinterp.tasks.extraction import extract_answer

_BOXED = re.compile(r"\\boxed\s*\{((?:[^{}]|\{[^{}]*\})*)\}")
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")


@lru_cache(maxsize=4096)
def parse_outcomes(text: str) -> list[dict[str, Any]]:
    return json.loads(text)


def chosen_option(answer: str, outcomes: str) -> int | None:
    """The index of the option in the last box, else in the last bold text, else the only one that is named."""
    options = parse_outcomes(outcomes)
    if boxes := _BOXED.findall(answer):
        return _named(re.sub(r"\\[a-zA-Z]+|[{}\\]", " ", boxes[-1]), options)
    bold = {found for text in _BOLD.findall(answer) if (found := _named(text, options)) is not None}
    return bold.pop() if len(bold) == 1 else _named(answer, options)


def _named(text: str, options: list[dict[str, Any]]) -> int | None:
    numbers = [option.get("number") for option in options]
    rest, named = " ".join(text.casefold().split()), []
    if (leading := re.match(r"\(?(\d+)[.):]?(?:\s|$)", rest)) and leading[1] in numbers:
        return numbers.index(leading[1])
    # Longest first, so that "not very important" is not also read as "very important".
    for index in sorted(range(len(options)), key=lambda index: -len(options[index]["option"])):
        if name := " ".join(options[index]["option"].casefold().split()):
            rest, found = re.subn(rf"(?<!\w){re.escape(name)}(?!\w)", "|", rest)
            named += [index] * bool(found)
    if len(named) == 1:
        return named[0]
    listed = len(set(re.findall(r"\d+", text)))
    number = extract_answer(text, "number") if numbers[0] and listed == 1 else None
    return numbers.index(number) if number and number in numbers else None
