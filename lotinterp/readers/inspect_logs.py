"""The samples of an Inspect log."""

import re
from collections.abc import Iterator
from typing import Any

from lotinterp.readers.chats import completion_columns, user_message
from lotinterp.readers.source import Record, Source
from lotinterp.readers.task_names import split_language
from lotinterp.readers.trace_columns import described

# Correct, incorrect, no answer and partly correct.
_GRADES = {"C": True, "I": False, "N": False, "P": 0.5}


def inspect_rows(sample: Record, source: Source) -> Iterator[Record]:
    evaluation, output = source.header["eval"], sample.get("output") or {}
    if not output.get("choices"):
        source.remarks["samples without any output left out"] += 1
        return
    family, language = split_language(evaluation["task"])
    row = {"task": evaluation["task"], "input_language": language}
    row |= described(evaluation.get("task_args") or {}) | described(sample.get("metadata") or {})
    # Multilingual tasks put the language into the id, as in de_12.
    code = re.escape(str(row["input_language"]))
    name = re.sub(f"^{code}[_-]|[_-]{code}$", "", str(sample["id"])) if code else sample["id"]
    # The solver may have put the input into a template, and the model saw that.
    asked = sample.get("messages") or sample["input"]
    target = sample.get("target")
    row |= {
        "question_id": f"{family}/{name}",
        "prompt": user_message(asked),
        "gold": target[0] if isinstance(target, list) and len(target) == 1 else target,
    }
    alone = len(output["choices"]) == 1
    if alone:
        row |= {"sample": sample.get("epoch", 1) - 1, "given_correct": _verdict(sample.get("scores") or {})}
    attached = {f"attachment://{key}": text for key, text in (sample.get("attachments") or {}).items()}
    for columns in completion_columns(output, source):
        merged = row | columns | {"model": evaluation["model"]}
        yield {key: attached.get(value, value) if isinstance(value, str) else value for key, value in merged.items()}


def _verdict(scores: Record) -> Any:
    """The first scorer's grade, where it is one of right and wrong or lies between them."""
    value = next((score.get("value") for score in scores.values()), None)
    if isinstance(value, str):
        return _GRADES.get(value)
    return value if isinstance(value, int | float) and 0 <= value <= 1 else None
