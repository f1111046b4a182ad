"""The puzzle files that Wang et al. published, as questions."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from lotinterp.errors import InputError
from lotinterp.readers.text_files import whole_text
from lotinterp.tasks.answers.plain import plain_letters
from lotinterp.tasks.knights.solutions import MISSPELT_KNAVE, Person, parse_solution, write_solution
from lotinterp.tasks.knights.wording import WORDINGS
from lotinterp.tasks.sources import Sheet

COLUMNS = {"quiz": "question", "question": "question", "solution_text_format": "gold", "gold": "gold"}
# The English puzzles never say "only if" by itself.
_ONLY_IF = re.compile(r"(?<!その)(?:場合|とき)(?:に限|にのみ|だけ)|只有[^。]{0,30}才")


def _translated_names(path: Path, language: str) -> dict[str, str]:
    """English name to translated name, from the authors' map beside the language folders, if it is there."""
    for folder in path.resolve().parents[:3]:
        if (file := folder / "translation_map" / f"name_translations_{language}.json").is_file():
            try:
                return TypeAdapter(dict[str, str]).validate_json(whole_text(file))
            except ValidationError as error:
                raise InputError(f"{file}: expected a JSON object of English names and their translations.") from error
    return {}


def _people(given: list[Person], quiz: str, translated: dict[str, str], chinese: dict[str, str]) -> Iterator[Person]:
    """Each with the name that the puzzle uses first, then those that a response may use instead."""
    for (name, *_), knight in given:
        english = [source for source, target in translated.items() if name in (source, target)] or [name]
        forms = [name, *(table.get(source, source) for source in english for table in (translated, {}, chinese))]
        if not any(form in quiz for form in forms):
            # The solution says Sophie where the puzzle says Sofia, and a response will follow the puzzle.
            words = set(re.findall(r"\w+", quiz)) - {person.names[0] for person in given}
            forms += get_close_matches(english[0], sorted(words), n=1) or get_close_matches(name, sorted(words), n=1)
        yield Person(tuple(sorted(dict.fromkeys(forms), key=lambda form: form not in quiz)), knight)


def _faults(quiz: str, solution: str, given: list[Person]) -> str:
    names = [plain_letters(person.names[0]) for person in given]
    found = {
        "two people share a name": len(set(names)) < len(names),
        "the solution has a name that the puzzle lacks": any(name not in plain_letters(quiz) for name in names),
        "a role is misspelt": MISSPELT_KNAVE in quiz + solution,
        "'if and only if' became 'only if'": bool(_ONLY_IF.search(quiz)),
    }
    return "; ".join(fault for fault, present in found.items() if present)


def published_questions(sheet: Sheet) -> Iterator[dict[str, Any]]:
    """Rows of one split and size are translations of each other. `fault` says what is wrong with one, if known."""
    names = cache(lambda language: _translated_names(sheet.path, language))
    for row in sheet.records():
        quiz, solution = row.text("question"), row.text("gold")
        given = parse_solution(solution)
        if not given:
            raise InputError(f"{row.place}: cannot read {solution!r:.80} as lines such as '(1) Ann is a knight'.")
        people = list(_people(given, quiz, names(row.language), names("zh")))
        yield {
            "question_id": f"kk-{sheet.stem}-{len(people)}-{row.identifier(len(people))}",
            "prompt": f"{quiz}\n\n{WORDINGS[row.language].instruction}",
            "input_language": row.language,
            "gold": write_solution(people),
            "difficulty": len(people),
            "fault": _faults(quiz, solution, given),
        }
