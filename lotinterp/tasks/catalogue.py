"""The tasks whose answers can be checked, by name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp.errors import InputError, suggestion
from lotinterp.hashing import digest
from lotinterp.languages import find
from lotinterp.progress import note
from lotinterp.readers.source import column_key
from lotinterp.tasks import mgsm, mmmlu
from lotinterp.tasks.knights import generated, published, wording
from lotinterp.tasks.sources import Sheet, local_sheets

# Translations of a set differ in a few golds. Rows that are out of step differ in most.
_MOST_DIFFERING_GOLDS = 0.25


@dataclass(frozen=True)
class Task:
    kind: str
    languages: Sequence[str]
    group: str | None
    file_hint: str
    columns: Mapping[str, str]
    questions: Callable[[Sheet], Iterable[dict[str, Any]]]
    from_hub: Callable[[str], Sheet] | None = None


TASKS = {
    "knights-and-knaves": Task(
        "roles", wording.LANGUAGES, "difficulty", "kk_|ppl|knights", published.COLUMNS, published.published_questions
    ),
    "mmmlu": Task("choice", mmmlu.LANGUAGES, "subject", "mmlu", mmmlu.COLUMNS, mmmlu.questions, mmmlu.from_hub),
    "mgsm": Task("number", mgsm.LANGUAGES, None, "mgsm", mgsm.COLUMNS, mgsm.questions, mgsm.from_hub),
}


def load_task(
    name: str,
    *,
    languages: Sequence[str] = (),
    source: str | Path | None = None,
    difficulties: Sequence[int] = (),
    subjects: Sequence[str] = (),
    per_group: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """One row for each question and language, with a complete `prompt` and its `gold`.

    An empty selection is the paper's, as far as `source` holds it; `subjects=["all"]` is all 57. `per_group` keeps
    at most that many questions of each difficulty or subject, the same ones in each language.
    """
    if name not in TASKS:
        raise InputError(f"Unknown task {name!r}. {suggestion(name, TASKS)}")
    task = TASKS[name]
    for column, values in {"difficulty": difficulties, "subject": subjects}.items():
        if values and column != task.group:
            raise InputError(f"The task {name} has no {column} to select by.")
    if per_group is not None and per_group < 1:
        raise InputError(f"per_group must be at least 1, not {per_group}.")
    labels = _language_labels(name, languages)
    groups = list(dict.fromkeys(difficulties)) or _subjects(subjects)
    questions = _read(task, source, list(labels or task.languages), groups, per_group, seed)
    origin = str(source or name)
    questions = _select(questions, "input_language", list(labels), origin)
    if task.group == "subject" and not subjects:
        studied = questions["subject"].isin(mmmlu.PAPER_SUBJECTS)
        if not studied.any():
            raise InputError(f"{origin}: none of the paper's 18 subjects is here. Name the subjects, or 'all'.")
        if not studied.all():
            note(f"{origin}: rows outside the paper's 18 subjects left out: {(~studied).sum():,}.")
        questions = questions[studied]
    elif task.group:
        questions = _select(questions, task.group, groups, origin)
    _check_pairing(questions, origin)
    if per_group and (source is not None or task.from_hub):
        questions = _sample(questions, task.group, per_group, seed)
    return questions.assign(input_language=questions["input_language"].replace(labels), task=name).reset_index(
        drop=True
    )


def _language_labels(name: str, wanted: Sequence[str]) -> dict[str, str]:
    """The task's code for each wanted language, to the label that the user wrote."""
    known, labels = TASKS[name].languages, dict[str, str]()
    for label in [wanted] if isinstance(wanted, str) else wanted:
        if not (code := find(label, known)):
            raise InputError(f"The task {name} has no language {label!r}. Choose from: {', '.join(known)}.")
        if labels.setdefault(code, label) != label:
            raise InputError(f"{labels[code]!r} and {label!r} are the same language of {name}. Remove one.")
    return labels


def _subjects(wanted: Sequence[str]) -> list[Any]:
    subjects = [column_key(subject) for subject in ([wanted] if isinstance(wanted, str) else wanted)]
    for subject in subjects:
        if subject not in ("all", *mmmlu.SUPERCATEGORIES):
            raise InputError(f"Unknown subject {subject!r}. {suggestion(subject, mmmlu.SUPERCATEGORIES)}")
    return [] if "all" in subjects else subjects


def _read(
    task: Task, source: str | Path | None, codes: list[str], groups: list[Any], per_group: int | None, seed: int
) -> pd.DataFrame:
    sheets: Iterable[Sheet]
    if source is not None:
        sheets = local_sheets(Path(source).expanduser(), task.file_hint, task.columns, task.languages)
    elif task.from_hub:
        sheets = map(task.from_hub, codes)
    else:
        sizes = groups or generated.SIZES
        return pd.DataFrame(generated.generated_questions(codes, sizes, per_group or generated.PER_SIZE, seed))
    return pd.DataFrame([question for sheet in sheets for question in task.questions(sheet)])


def _select(questions: pd.DataFrame, column: str, wanted: Sequence[Any], origin: str) -> pd.DataFrame:
    present = questions[column].unique().tolist()
    if absent := [value for value in wanted if value not in present]:
        raise InputError(f"{origin}: no questions with {column} {absent[0]!r}, only {', '.join(map(str, present))}.")
    return questions[questions[column].isin(wanted)] if wanted else questions


def _check_pairing(questions: pd.DataFrame, origin: str) -> None:
    """Analyses pair languages by question_id, so an id must be one question."""
    if (repeated := questions[questions.duplicated(["question_id", "input_language"])]).size:
        question, language = repeated.iloc[0][["question_id", "input_language"]]
        raise InputError(
            f"{origin}: {question} occurs twice in {language!r}. Keep one file for each language, "
            "or give each question its own question_id."
        )
    # Names are translated, so of a puzzle's solution only the roles can be compared.
    golds = questions.assign(gold=questions["gold"].str.replace(r"[^;:]*:", "", regex=True))
    table = golds.pivot(index="question_id", columns="input_language", values="gold")
    for first in table:
        for second in table:
            both = table[first].notna() & table[second].notna()
            if (differing := (both & (table[first] != table[second])).sum()) > _MOST_DIFFERING_GOLDS * both.sum():
                raise InputError(
                    f"{origin}: the rows in {first!r} and {second!r} are not translations of each other: the answers "
                    f"differ for {differing} of {both.sum()}. Give each question its own question_id."
                )


def _sample(questions: pd.DataFrame, group: str | None, count: int, seed: int) -> pd.DataFrame:
    kept: list[Any] = []
    for _, part in questions.groupby(group) if group else [(None, questions)]:
        held = [rows["question_id"] for _, rows in part.groupby("input_language")]
        for ids in held:
            # A language that shares no question with the others, like the authors' English puzzles, draws its own.
            common = set(ids).intersection(*(other for other in held if ids.isin(other).any()))
            kept.extend(ids.index[ids.isin(sorted(common, key=lambda question: digest(seed, question))[:count])])
    return questions.loc[sorted(kept)]
