"""Continuing traces: each earlier trace stands in the place of a question, and is cut and drawn again."""

from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from lotinterp import languages
from lotinterp.errors import InputError
from lotinterp.generation.controls import Control, continuing, continuing_control, thinking_languages
from lotinterp.generation.engine import Engine
from lotinterp.hashing import digest
from lotinterp.run.folder import RunFolder
from lotinterp.settings import GenerateSettings
from lotinterp.stages.generation_plan import QUESTION_COLUMNS, GenerationPlan
from lotinterp.store.inputs import input_hashes
from lotinterp.traces import LOOP, in_control_group, is_missing, text_column, without_spares

_TEXTS = ["thinking", "thinking_language", "finish", "tokenizer", "thinking_prefix", "answer_prefix",
          "answer_language", "system_prompt", "instruction"]  # fmt: skip
_USUAL_FACTS = ["gold", "task", "subject", "supercategory", "difficulty", "options", "outcomes"]


def traces_to_continue(traces: pd.DataFrame, settings: GenerateSettings) -> pd.DataFrame:
    """Those in the languages of `think_in`, or in any. Spare draws, controls and loops are not continued."""
    traces = without_spares(traces[~in_control_group(traces) & (traces["finish"] != LOOP)])
    if wanted := list(map(languages.spelling, thinking_languages(settings))):
        traces = traces[traces["thinking_language"].map(languages.spelling).isin(wanted)]
    if traces.empty:
        raise InputError("There is no trace to continue: all are loops, or in other languages than think_in.")
    return traces.reset_index(drop=True)


class ContinuationPlan(GenerationPlan):
    def __init__(
        self,
        folder: RunFolder,
        engine: Engine,
        traces: pd.DataFrame,
        settings: GenerateSettings,
        condition: str,
        *,
        top_up: bool,
        facts: Collection[str] = (),
    ) -> None:
        """`facts` names the traces' columns that describe their questions, besides the usual ones."""
        traces = traces_to_continue(traces, settings)
        texts = pd.DataFrame({name: text_column(traces, name) for name in _TEXTS})
        spans = traces.reindex(columns=["token_ids", "thinking_start", "thinking_end"]).itertuples(index=False)
        thinking_ids = [None if is_missing(ids) else ids[start:end] for ids, start, end in spans]
        keys = map(
            digest,
            input_hashes(traces),
            traces["question_id"],
            traces["sample"].tolist(),
            texts["thinking_language"],
            traces["input_language"],
            strict=True,
        )
        self._earlier = {
            key: row | {"thinking_ids": ids}
            for key, row, ids in zip(keys, texts.to_dict("records"), thinking_ids, strict=True)
        }
        if len(self._earlier) < len(traces):
            raise InputError("Two traces to continue have the same question, languages, sample number and text.")
        about = {f"source_{name}": traces[name] for name in ("trace_id", "sample", "answer", "finish")}
        questions = traces.filter(list(dict.fromkeys([*QUESTION_COLUMNS, *_USUAL_FACTS, *facts])))
        questions = questions.assign(**about, cut_at=settings.cut_at)
        super().__init__(folder, engine, questions, settings, condition, top_up=top_up and settings.samples > 1)

    def _make_controls(self, questions: pd.DataFrame) -> dict[str, Control]:
        labels = (row["thinking_language"] for row in self._earlier.values())
        return dict.fromkeys(labels, continuing_control(self._settings))

    def _keyed(self, questions: pd.DataFrame) -> dict[str, dict[Any, Any]]:
        return dict(zip(self._earlier, questions[QUESTION_COLUMNS].to_dict("records"), strict=True))

    def _count_wanted(self) -> Iterator[tuple[tuple[str, str], int]]:
        return (((row["thinking_language"], key), self._settings.samples) for key, row in self._earlier.items())

    def _job(self, label: str, key: str) -> tuple[str, Control]:
        prompt, control = super()._job(label, key)
        return prompt, continuing(control, self._earlier[key], self._settings)
