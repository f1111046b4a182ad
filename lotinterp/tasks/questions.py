"""The questions of a study: a published set or task by name, a file, or a list of prompts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp import languages
from lotinterp.errors import InputError
from lotinterp.readers.tables import read_table
from lotinterp.readers.trace_columns import spellings
from lotinterp.settings import QuestionSettings, Role
from lotinterp.tasks.catalogue import builtin_tasks, find_task, load_task
from lotinterp.tasks.protocol import Task
from lotinterp.tasks.question_table import as_questions
from lotinterp.tasks.sources import download
from lotinterp.tasks.surveys import blend_questions, wvs_questions

type Prompts = str | Path | Sequence[str] | pd.DataFrame | Task | type[Task]

_COLUMNS = {
    **dict.fromkeys(["prompt", "prompts", "question", "query"], "prompt"),
    **dict.fromkeys(["question_id", "id", "idx", "q_id"], "question_id"),
    **spellings("input_language"),
    **{name: name for name in ("subject", "supercategory", "difficulty", "task")},
    # Beside a question, an answer is the expected one.
    **dict.fromkeys(["gold", "answer"], "gold"),
    **dict.fromkeys(["options", "option"], "options"),
}
_TASK_SELECTIONS = sorted(QuestionSettings.with_role(Role.TASK_ONLY))


@dataclass(frozen=True)
class HubSet:
    repository: str
    config: str | None
    split: str
    # At most, for estimates without a download.
    size: int
    prepare: Callable[[pd.DataFrame], pd.DataFrame] = lambda rows: rows.rename(columns=_COLUMNS)


HUB_SETS = {
    "noveltybench": HubSet("yimingzhang/novelty-bench", None, "curated", 100),
    "infinity-chat": HubSet("liweijiang/infinite-chats-eval", None, "train", 100),
    "blend": HubSet("nayeon212/BLEnD", "multiple-choice-questions", "test", 500, blend_questions),
    "wvs": HubSet("Anthropic/llm_global_opinions", None, "train", 353, wvs_questions),
}


def read_questions(prompts: Prompts, settings: QuestionSettings) -> pd.DataFrame:
    """One row for each question and language: `question_id`, `prompt`, `input_language` and any other columns."""
    name = prompts.casefold() if isinstance(prompts, str) else None
    if task := find_task(prompts):
        selections = settings.model_dump(include={"source", *_TASK_SELECTIONS})
        questions = load_task(task, languages=settings.input_languages, **selections)
    else:
        if given := [key for key in _TASK_SELECTIONS if getattr(settings, key)]:
            raise InputError(f"{given[0]} selects from a task, which is one of: {', '.join(builtin_tasks())}.")
        questions = _in_languages(_read(settings.source if name in HUB_SETS and settings.source else prompts), settings)
    first = questions["question_id"].unique()[: settings.max_questions]
    return questions[questions["question_id"].isin(first)].reset_index(drop=True)


def _read(prompts: Any) -> pd.DataFrame:
    if isinstance(prompts, pd.DataFrame):
        return as_questions(prompts.reset_index(drop=True), "prompts, row {}".format)
    if not isinstance(prompts, str | Path):
        return _read(pd.DataFrame({"prompt": list(prompts)}, dtype=object))
    if isinstance(prompts, str) and (known := HUB_SETS.get(prompts.casefold())):
        return _read(known.prepare(download(known.repository, known.config, known.split)))
    table = read_table(Path(prompts), _COLUMNS, plain_text_column="prompt")
    return as_questions(table.rows, table.place)


def _in_languages(questions: pd.DataFrame, settings: QuestionSettings) -> pd.DataFrame:
    if not settings.input_languages:
        return questions
    present = questions["input_language"].unique()
    found = [languages.find(label, present) for label in settings.input_languages]
    if None in found:
        raise InputError(f"No prompt has the input_language {settings.input_languages[found.index(None)]!r}.")
    return questions[questions["input_language"].isin(found)]
