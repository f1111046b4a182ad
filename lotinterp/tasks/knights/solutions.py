"""A puzzle's solution as text."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

from lotinterp.tasks.answers.plain import any_word, plain_letters

# The published Arabic solutions misspell "knave" as this, which means "confused".
MISSPELT_KNAVE = "محتار"
_KNIGHT = any_word("knight, knights, chevali*, فارس*, الفارس*, فرسان, الفرسان, शूरवीर*, नाइट, 騎士, 骑士, ナイト")
_KNAVE = any_word(
    f"knave, knaves, vaurien*, valet*, fripon*, coquin*, محتال*, المحتال*, {MISSPELT_KNAVE}, धूर्त*, "
    "ならず者, 悪党, 无赖, 無賴, 骗子, 恶棍"
)
ROLE = regex.compile(f"(?P<knight>{_KNIGHT})|(?P<knave>{_KNAVE})")
_SOLUTION_LINE = regex.compile(
    r"\s*(?:[(（]?\d+[.)）]\s*(?P<name>.+?)(?:[:：\s]|は|是)|(?P<name>[^\s:]+)(?::| is an? ))(?P<role>.+)"
)
LONGEST_SENTENCE = 1000
MOST_PEOPLE = 100


class Person(NamedTuple):
    """`names` holds the name in the puzzle, then its spellings in languages that a model may answer in."""

    names: tuple[str, ...]
    knight: bool


def write_solution(people: Sequence[Person]) -> str:
    return "; ".join(f"{'/'.join(person.names)}: {'knight' if person.knight else 'knave'}" for person in people)


def parse_solution(text: str) -> list[Person] | None:
    """Read `write_solution`'s text, or a list such as "(1) Ann is a knight". None if it is neither."""
    people: list[Person] = []
    for line in filter(str.strip, regex.split(r"[;\n]", text)):
        match = _SOLUTION_LINE.fullmatch(line) if len(line) <= LONGEST_SENTENCE else None
        roles = list(ROLE.finditer(plain_letters(match["role"]))) if match else []
        if not match or len(roles) != 1 or len(people) == MOST_PEOPLE:
            return None
        people.append(Person(tuple(match["name"].split("/")), bool(roles[0]["knight"])))
    return people or None
