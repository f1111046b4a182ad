"""Questions with a fixed choice of options, as in BLEND and the World Values Survey."""

import ast
import json
import re
from typing import Any

import pandas as pd
from pandas.api.types import is_list_like, is_scalar

from lotinterp.errors import InputError
from lotinterp.progress import note
from lotinterp.readers.cells import unpacked
from lotinterp.traces import Place

_CHOOSE = " Choose only one"
_BOX = "\nEnd with your choice in \\boxed{}."


def with_outcomes(questions: pd.DataFrame, place: Place) -> pd.DataFrame:
    """Turn the column `options` into `outcomes`: as JSON, what each option counts for, and its number.

    A list of options counts each for itself, and a mapping counts each for its countries.
    """
    rows = []
    for row, prompt, cell in questions[["prompt", "options"]].itertuples():
        options = _checked_options(unpacked(cell), place(row))
        if isinstance(options, dict):
            # BLEND lists some options twice, with a space more or less.
            merged: dict[str, dict[Any, None]] = {}
            for option, countries in options.items():
                merged.setdefault(option.strip().casefold(), {}).update(dict.fromkeys(countries))
            outcomes = [{"option": option, "counts_for": list(countries)} for option, countries in merged.items()]
            listing = f"{_CHOOSE} of these options: {', '.join(options)}"
        else:
            outcomes = [
                {"option": str(text), "counts_for": [index], "number": number}
                for index, (text, number) in enumerate(zip(options, _numbers(prompt, options), strict=True))
            ]
            listing = f"{_CHOOSE} of these options, by number: " + " ".join(
                f"{o['number']}. {o['option']}" for o in outcomes
            )
        stem, listed, rest = prompt.partition(_CHOOSE)
        # The options stay in English under translation, so that answers can be compared.
        tail = (listed + rest if listed else listing) + _BOX
        rows.append({"prompt": stem + tail, "untranslated": tail, "outcomes": json.dumps(outcomes)})
    return questions.drop(columns="options").assign(**pd.DataFrame(rows, index=questions.index))


def _checked_options(options: Any, place: str) -> Any:
    if isinstance(options, dict):
        # Parquet gives each row the keys of all rows.
        options = {str(option): countries for option, countries in options.items() if countries is not None}
    lists = options.values() if isinstance(options, dict) else [options]
    if not all(is_list_like(items) and all(map(is_scalar, items)) for items in lists) or not len(options):
        raise InputError(
            f"{place}: options must be a list, or map each option to a list of its countries, not {options!r:.60}."
        )
    return options


def _numbers(prompt: str, options: Any) -> list[str]:
    """The numbers by which the prompt lists the options. A survey's scale may start at 0."""
    listed = re.findall(r"(?<=\s)(\d+)\.(?=\s|$)", prompt.partition(_CHOOSE)[2])
    return listed if len(set(listed)) == len(listed) == len(options) else [str(n + 1) for n in range(len(options))]


def blend_questions(rows: pd.DataFrame) -> pd.DataFrame:
    """From BLEnD's multiple-choice rows: each question once, without its country, and with all its options."""
    questions = []
    for key, group in rows.groupby("ID", sort=False):
        options: dict[str, dict[str, None]] = {}
        for choices, countries in zip(
            group["choices"].map(json.loads), group["choice_countries"].map(json.loads), strict=True
        ):
            for letter, option in choices.items():
                if countries[letter] != "dummy":
                    options.setdefault(option, {})[countries[letter]] = None
        first = group.iloc[0]
        country = re.escape(first["country"].replace("_", " "))
        stem = re.sub(
            rf"\s*(?:\b(?:in|of|from|for) )?(?:the )?{country}(?:'s)?", "", first["prompt"].split(" Without any")[0]
        )
        questions.append({"question_id": key, "prompt": stem, "options": options})
    return pd.DataFrame(questions)


def wvs_questions(rows: pd.DataFrame) -> pd.DataFrame:
    """From GlobalOpinionQA: its World Values Survey questions."""
    survey = rows[rows["source"] == "WVS"]
    rows = survey.dropna(subset="question").drop_duplicates("question")
    if len(rows) < len(survey):
        note(f"wvs: rows with no question or a repeated one left out: {len(survey) - len(rows):,}.")
    return pd.DataFrame({"prompt": rows["question"], "options": rows["options"].map(ast.literal_eval)})
