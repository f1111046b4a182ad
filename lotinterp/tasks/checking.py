"""Verdicts on traces: right, wrong, or no answer."""

import re
from functools import cache

import pandas as pd

from lotinterp.errors import InputError
from lotinterp.tasks.catalogue import TASKS
from lotinterp.tasks.extraction import extract_answer
from lotinterp.tasks.golds import OPTION_INDEX, gold_letter, gold_number
from lotinterp.tasks.knights.roles import read_roles
from lotinterp.tasks.knights.solutions import Person, parse_solution, write_solution
from lotinterp.traces import text_column

VERDICTS = ("right", "wrong", "no answer")
# How much of an unsplit trace is its end. An answer from before that was thought about further, and not given.
UNSPLIT_END = 1500

_GOLD_READERS = {"choice": gold_letter, "number": gold_number, "roles": parse_solution}
_SENTENCE_END = re.compile(r"(?:[.!。।！]|\*\*|\$\$)[\s*✅]{0,8}$")
_OPTIONS = re.compile(r"^\(?A[.):] .*\n+\(?B[.):] ", re.MULTILINE)
_ENGLISH_OR_CHINESE = re.compile(r"the|is|are|of|and|to|she|he|they|it|for|answer|[\u4e00-\u9fff].*")
_ENGLISH_GROUPING = re.compile(r"\d(?:,|\{,\})(?:000(?!\d)|\d{3}[,.]\d)")


@cache
def _kind_of(task: str, gold: str) -> str | None:
    return TASKS[task].kind if task in TASKS else next((k for k, read in _GOLD_READERS.items() if read(gold)), None)


def _number_language(text: str, input_language: str) -> str:
    """A model that is asked in German and answers in English means 1250 by "1,250"."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    share = sum(bool(_ENGLISH_OR_CHINESE.fullmatch(word)) for word in words) / max(len(words), 1)
    return "en" if share >= 0.1 or _ENGLISH_GROUPING.search(text) else input_language or "en"


def _check(row: dict[str, str], place: str) -> tuple[str | None, str | None]:
    gold, kind = row["gold"], _kind_of(row["task"], row["gold"])
    if not gold or not kind:
        return None, None
    if kind == "number" and row["task"] not in TASKS and gold in list("01234") and _OPTIONS.search(row["prompt"]):
        raise InputError(
            f"{place}: the prompt has lettered options, but gold is {gold}. Give the letter as gold, "
            "or set task to mmmlu if gold counts the options from 0."
        )
    expected = _GOLD_READERS[kind](OPTION_INDEX.get(gold, gold) if kind == "choice" else gold)
    if expected is None:
        raise InputError(f"{place}: {gold!r:.60} is not a gold answer of the task {row['task']}.")
    text = row["answer"]
    if row["finish"] == "unsplit" and not text:
        # From a line's start where possible, so that the cut does not change a word or a number.
        end = row["thinking"][-UNSPLIT_END:]
        text = end if end == row["thinking"] else re.sub(r"^(?:.{0,200}\n|\S*)", "", end, count=1)
    finished = row["finish"] not in ("length", "unsplit") or bool(_SENTENCE_END.search(text[-20:]))
    if isinstance(expected, list):
        roles = read_roles(text, expected, finished)
        extracted = write_solution(roles) if roles else None
        expected = write_solution([Person(person.names[:1], person.knight) for person in expected])
    else:
        language = _number_language(text, row["input_language"]) if kind == "number" else "en"
        extracted = extract_answer(text, kind, language, finished=finished)
    return extracted, "no answer" if extracted is None else "right" if extracted == expected else "wrong"


def check_answers(traces: pd.DataFrame) -> pd.DataFrame:
    """`extracted` and `verdict` for each trace, on the same index.

    The verdict is missing where there is no gold, or where the task is not ours and the gold is neither a letter,
    a number nor a puzzle's solution.
    """
    numbered = traces.reset_index(drop=True)
    names = ["trace_id", "task", "gold", "prompt", "thinking", "answer", "finish", "input_language"]
    columns = {name: text_column(numbered, name, "traces, row {}".format).str.strip() for name in names}
    rows = pd.DataFrame(columns).to_dict("records")
    checked = [_check(row, f"trace {row['trace_id'] or number}") for number, row in enumerate(rows)]
    return pd.DataFrame(checked, index=traces.index, columns=["extracted", "verdict"], dtype="str")
