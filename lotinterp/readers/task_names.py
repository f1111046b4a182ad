"""The language that the name of a task or of its log states."""

import re

import langcodes

from lotinterp import languages
from lotinterp.readers.containers import TABLE_FILE

_LOG_AFFIXES = re.compile(r"^samples_|_\d{4}-\d\d-\d\dT[\d:.-]+$")
# Phrases whose code is not the question's language: that of the examples, "no_think", Gemma's "-it".
_NOT_THE_LANGUAGE = re.compile(
    r"(?<![^_-])(?:en_cot|few_shot_en|translate_[a-z]{3}|no[_-](?:think\w*?|cot|reasoning|chat|system)|\d+b-it)(?![^_-])",
    re.IGNORECASE,
)
# Codes that are also English words count only at the end of a name, or right after a multilingual set's.
_ENGLISH_WORD = re.compile(
    r"(?<![^_-])(?<!mmlu_)(?<!mgsm_)(?<!full_)(?<!prox_)(?<!lite_)(?<!mmlu_[a-z]{2}_)"
    r"(?:am|an|as|be|he|in|is|it|my|na|no|or|so|to)(?=[_-][a-z])"
)
# Most exact first. Many words are three-letter codes (cot, law, pro), so these count only where tasks use them.
_PATTERNS = [
    re.compile(pattern + r"(?![^_-])")
    for pattern in (
        r"(?<![^_-])[a-z]{2,3}[_-](?:[A-Z][a-z]{3}|[A-Z]{2})",
        r"(?<![^_-])[a-z]{3}_[a-z]{4}",
        r"(?<=^mmmlu_)[a-z]{2}_[a-z]{2}",
        r"(?<![^_-])(?i:zh[_-](?:cn|tw)|pt[_-]br)",
        r"(?<![^_-])[A-Za-z]{2}",
        r"(?<=_)[a-z]{3}(?=_prompt_\d)",
    )
]


def task_of_log(file_name: str) -> str:
    """A harness log's name without the `samples_` prefix, the time stamp and the suffix."""
    return _LOG_AFFIXES.sub("", TABLE_FILE.sub(r"\g<stem>", file_name))


def split_language(task: str) -> tuple[str, str]:
    """The task's name without its language, which translations share, and the language, or "" if in doubt."""
    masked = task
    for misleading in (_NOT_THE_LANGUAGE, _ENGLISH_WORD):
        masked = misleading.sub(lambda match: "#" * len(match.group()), masked)
    for pattern in _PATTERNS:
        found = [match for match in pattern.finditer(masked) if langcodes.tag_is_valid(match.group())]
        if len({match.group() for match in found}) > 1:
            break
        if found:
            start, end = found[0].span()
            # MMMLU writes XY for Arabic of no region.
            code = re.sub(r"(?i)[_-]xy$", "", found[0].group())
            name = (task[:start] + task[end + 1 :]).rstrip("_-")
            return name, code.lower() if len(code) == 2 else languages.spelling(code)
    return task, ""
