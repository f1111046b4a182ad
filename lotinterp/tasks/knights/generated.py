"""Our own puzzles as questions."""

import random
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from lotinterp.errors import InputError
from lotinterp.hashing import digest, hashed_seed
from lotinterp.tasks.knights.puzzles import generate_puzzles
from lotinterp.tasks.knights.solutions import Person, write_solution
from lotinterp.tasks.knights.wording import NAMES, WORDINGS, render

SIZES = range(2, 9)
PER_SIZE = 100
MOST_PER_SIZE = 100_000


def generated_questions(
    languages: Sequence[str], sizes: Sequence[int], count: int, seed: int
) -> Iterator[dict[str, Any]]:
    if count > MOST_PER_SIZE:
        raise InputError(f"per_group can be at most {MOST_PER_SIZE:,} for generated puzzles, not {count:,}.")
    for size in sizes:
        if size not in SIZES:
            raise InputError(f"A puzzle has {SIZES[0]} to {SIZES[-1]} characters, so {size!r} is no difficulty.")
        puzzles = list(islice(generate_puzzles(size, seed), count))
        if len(puzzles) < count:
            raise InputError(f"There are only {len(puzzles)} different puzzles of {size} characters, not {count}.")
        for puzzle in puzzles:
            # The names follow from the puzzle alone, so one id is one prompt under every seed.
            cast = random.Random(hashed_seed(puzzle)).sample(NAMES, size)
            for language in languages:
                people = [
                    Person(tuple(dict.fromkeys(name.spellings[code] for code in (language, "en", "zh"))), knight)
                    for name, knight in zip(cast, puzzle.solution, strict=True)
                ]
                yield {
                    "question_id": f"kk-{size}-{digest(puzzle)}",
                    "prompt": f"{render(puzzle, cast, language)}\n\n{WORDINGS[language].instruction}",
                    "input_language": language,
                    "gold": write_solution(people),
                    "difficulty": size,
                }
