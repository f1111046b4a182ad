"""The answers and scores that Xu and Zhang released, as MODEL_LANGUAGE_TEMPERATURE_SAMPLES_FLAG_distinct.jsonl."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from lotinterp.errors import InputError
from lotinterp.readers.chats import as_list
from lotinterp.readers.containers import open_source
from lotinterp.readers.source import Record, Source
from lotinterp.readers.tables import objects
from lotinterp.sets import MIXED_SET, answer_chains
from lotinterp.settings import ScoreSettings

RELEASED = "released"
_NAME = re.compile(
    r"(?P<model>.+)_(?P<language>[A-Za-z-]+)_(?P<temperature>\d+\.?\d*)_\d+_\d+_(?:distinct|similarity)\."
)
# A mixed set has each language's first sample, in this order.
_ORDER = ["en", "it", "ms", "zh", "ru", "de", "iw", "bg", "da", "no", "sv", "es", "tl", "oc", "fr"]


def is_released(first: Record, source: Source) -> bool:
    return {"responses", "partition"} <= first.keys() or first.keys() == {"idx", "question", "score"}


def _sibling(path: Path, kind: str) -> dict[int, Record] | None:
    other = path.with_name(re.sub(r"_(distinct|similarity)\.", f"_{kind}.", path.name))
    if other == path or not other.is_file():
        return None
    return {record["idx"]: record for _, record in objects(open_source(other, {}))}


def released_rows(records: Iterator[tuple[int, Record]], source: Source) -> Iterator[tuple[int, Record, Record]]:
    """Either file of a pair gives the same traces, with both scores."""
    answers, matrices = _sibling(source.path, "distinct"), _sibling(source.path, "similarity")
    common = _from_name(source.path)
    unread = set(answers or ())
    for number, record in records:
        if "responses" in record:
            rows = _rows(record, (matrices or {}).get(record["idx"]), common)
        elif answers is None:
            raise InputError(f"{source.path} holds cosines but no answers. Put its _distinct file beside it.")
        else:
            rows = _rows(answers[record["idx"]], record, common)
        unread.discard(record["idx"])
        source.remarks["questions without any response left out"] += as_list(record.get("responses")) == []
        yield from ((number, record, common | row) for row in rows)
    source.remarks["questions that only the _distinct file has left out"] += len(unread)


def _from_name(path: Path) -> Record:
    if not (name := _NAME.match(path.name)):
        return {}
    language = MIXED_SET if name["language"] == "multilingual" else name["language"]
    temperature = float(name["temperature"])
    return {
        "model": name["model"],
        "thinking_language": language,
        "condition": f"temperature {temperature}",
        "temperature": temperature,
    }


def _scorer(metric: str) -> str:
    return json.dumps({**ScoreSettings().choice(metric), "identity": RELEASED})


def _rows(record: Record, matrix: Record | None, common: Record) -> Iterator[Record]:
    answers, classes = record["responses"], record["partition"]
    if len(classes) != len(answers):
        raise InputError(f"{len(answers)} responses have {len(classes)} classes.")
    if matrix and (matrix["question"] != record["question"] or len(matrix["score"]) != len(answers)):
        raise InputError(f"the _distinct and _similarity files disagree on the question {record['idx']}.")
    named = common.get("thinking_language") == MIXED_SET and len(answers) == len(_ORDER)
    scorers = {metric: _scorer(metric) for metric in ("distinct", "similarity")}
    for sample, chain in enumerate(answer_chains(answers, range(len(answers)))):
        row = {"prompt": record["question"], "sample": sample, "answer": answers[sample], "released_idx": record["idx"]}
        row |= {"equivalence_class": classes[sample], "distinct_chain": chain, "distinct_scorer": scorers["distinct"]}
        if matrix:
            row |= {
                "cosines": matrix["score"][sample],
                "similarity_chain": chain,
                "similarity_scorer": scorers["similarity"],
            }
        yield row | ({"mixed_language": _ORDER[sample]} if named else {})
