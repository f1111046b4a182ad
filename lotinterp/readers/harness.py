"""The sample logs of lm-evaluation-harness."""

import re
from collections.abc import Iterator
from pathlib import Path

from lotinterp.errors import InputError
from lotinterp.readers.chats import as_list, user_message
from lotinterp.readers.json_files import parse_json
from lotinterp.readers.source import Record, Source, column_key
from lotinterp.readers.task_names import split_language, task_of_log
from lotinterp.readers.text_files import whole_text
from lotinterp.readers.trace_columns import DESCRIPTIONS, described

_VERDICTS = ("exact_match", "math_verify", "acc", "accuracy")


def harness_rows(records: Iterator[tuple[int, Record]], source: Source) -> Iterator[tuple[int, Record, Record]]:
    task = task_of_log(source.path.name)
    family, language = split_language(task)
    common = {"task": task, "input_language": language} | _model(source.path)
    first_filter: dict[object, object] = {}
    for number, record in records:
        # The harness logs every response once for each of the task's filters.
        kept = first_filter.setdefault(record["doc_id"], record.get("filter"))
        if record.get("filter") != kept:
            source.remarks[f"repeats under other filters left out, as verdicts are those of {kept!r}"] += 1
            continue
        requests = as_list(record["resps"]) or []
        responses = as_list(requests[0]) if len(requests) == 1 else None
        if not responses or not all(isinstance(response, str) for response in responses):
            raise InputError("this task scored likelihoods and generated no text. Use a generate_until task.")
        doc = record.get("doc") or {}
        row = common | described(doc, [name for name in DESCRIPTIONS if name != "input_language" or not language])
        row |= {
            # doc_id starts from 0 in every task.
            "question_id": doc.get("sample_id") or f"{family}/{record['doc_id']}",
            "prompt": _prompt(record),
            "gold": record.get("target"),
        }
        # A verdict on several responses is one on their vote or on the first, not on each.
        verdict = next((record[key] for key in record if column_key(key) in _VERDICTS), None)
        row["given_correct"] = verdict if len(responses) == 1 else None
        for response in responses:
            yield number, record, row | {"response": response}


def _prompt(record: Record) -> str:
    arguments = record.get("arguments")
    if arguments is None:
        return ""
    # Older versions wrote the arguments as nested lists.
    context = arguments["gen_args_0"]["arg_0"] if isinstance(arguments, dict) else arguments[0][0]
    # For a chat API the context is a list that holds the messages as JSON.
    wrapped = isinstance(context, list) and isinstance(context[0], str)
    return user_message(context[0] if wrapped else context)


def _model(log: Path) -> Record:
    """The model is named in the results file of the same time stamp, and by the folder that the harness made."""
    stamp = re.search(r"_\d{4}-\d\d-\d\dT[\d.-]+\d", log.name)
    if not stamp:
        return {}
    results = log.with_name(f"results{stamp.group()}.json")
    if results.is_file() and (name := parse_json(whole_text(results), results).get("model_name")):
        return {"model": name}
    folder = log.resolve().parent.name
    return {"model": folder.replace("__", "/")} if "__" in folder else {}
