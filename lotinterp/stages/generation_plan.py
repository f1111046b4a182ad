"""Which traces one model under one condition needs, and how each is drawn."""

from collections import Counter
from collections.abc import Generator, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from lotinterp import languages
from lotinterp.control_groups import control_kind, is_control
from lotinterp.errors import InputError, suggestion
from lotinterp.generation.controls import Control, control_groups, controls, thinking_languages
from lotinterp.generation.engine import Engine, Trace
from lotinterp.generation.phrases import prefix_source
from lotinterp.hashing import digest, hashed_seed
from lotinterp.interventions.edits import Intervention
from lotinterp.run.folder import RunFolder
from lotinterp.run.requests import GenerationRequest, Slot
from lotinterp.run.selection import generated_id
from lotinterp.sets import mixed_slots
from lotinterp.settings import GenerateSettings, Role
from lotinterp.traces import KNOWN, LEADING, text_column

QUESTION_COLUMNS = ["question_id", "prompt", "input_language"]


def single_languages(settings: GenerateSettings) -> list[str]:
    """The languages that have a set of their own."""
    labels = [""] if settings.translate_prompts else thinking_languages(settings) or [""]
    if "single" not in settings.sampling and not settings.translate_prompts:
        return []
    if not settings.single_in or settings.translate_prompts:
        return [*labels, *control_groups(settings)]
    # A known language may be absent, where a flag has cut think_in down.
    for wanted in settings.single_in:
        if not (languages.find(wanted, labels) or languages.usual_script(wanted)):
            raise InputError(f"single_in names {wanted!r}, which is no language. {suggestion(wanted, labels)}")
    own = [found for wanted in settings.single_in if (found := languages.find(wanted, labels))]
    return [*own, *control_groups(settings)] if languages.find("en", own) else own


def samples_needed(settings: GenerateSettings, question_id: str) -> dict[str, int]:
    """For each language of think_in, the usable traces that one question needs."""
    labels, counts = [label for label in thinking_languages(settings) if not is_control(label)], Counter[str]()
    if "mixed" in settings.sampling or settings.translate_prompts:
        if len(labels) < 2:
            raise InputError("Mixed sampling and translated prompts need at least two languages in think_in.")
        counts = Counter(label for label, _ in mixed_slots(question_id, labels, settings.samples))
    if settings.translate_prompts:
        return counts
    if not (needed := {**counts, **dict.fromkeys(single_languages(settings), settings.samples)}):
        raise InputError(f"None of single_in ({', '.join(settings.single_in)}) is in think_in.")
    return needed


class GenerationPlan:
    def __init__(
        self,
        folder: RunFolder,
        engine: Engine,
        questions: pd.DataFrame,
        settings: GenerateSettings,
        condition: str,
        *,
        top_up: bool,
        intervention: Intervention | None = None,
    ) -> None:
        """With `top_up`, an unusable trace is replaced by a spare draw, up to twice the samples in all."""
        self._engine, self._settings = engine, settings
        self.budget = settings.max_thinking_tokens + settings.max_answer_tokens
        sampling = settings.model_dump(include=GenerateSettings.with_role(Role.SAMPLING), exclude_none=True)
        self.sampling = engine.sampling(sampling)
        self._controls = self._make_controls(questions)
        self.questions = self._keyed(questions)
        # A question's other columns decide no trace, and are joined to the traces when a run is read.
        facts = questions[[name for name in questions if name not in KNOWN]].assign(prompt_hash=list(self.questions))
        self.facts = facts.set_index("prompt_hash")
        self._wanted = dict(self._count_wanted())
        shared = engine.identity | self.sampling | {"seed": settings.seed}
        # At strength 0 nothing is edited, so the traces are the unsteered ones, and are shared with them.
        self._intervention = intervention if intervention and intervention.changes_states else None
        if self._intervention:
            shared["intervention_identity"] = self._intervention.identity
        described = {"intervention": intervention.description} if intervention else {}
        if settings.continues:
            cut = settings.model_dump(include=GenerateSettings.with_role(Role.CONTINUATION), exclude_defaults=True)
            described["continuation"] = cut
        elsewhere = GenerateSettings.with_role(
            Role.HOW_MANY, Role.PER_LANGUAGE, Role.SAMPLING, Role.INTERVENTION, Role.CONTINUATION
        )
        self.request = GenerationRequest(
            model=engine.name,
            condition=condition,
            settings=described | shared | settings.model_dump(exclude=elsewhere, exclude_none=True),
            recipes={
                label: digest(shared, *_identity(label, control, folder)) for label, control in self._controls.items()
            },
            questions=list(self.questions),
            wanted={label: [self._wanted.get((label, key), 0) for key in self.questions] for label in self._controls},
            samples=settings.samples,
            most_samples=settings.samples * (2 if top_up else 1),
            single=list(self._controls) if settings.continues else single_languages(settings),
            mixed="mixed" in settings.sampling and not (settings.translate_prompts or settings.continues),
            facts=folder.add_table("questions/", facts),
            revision=folder.record.revisions.get(engine.name),
        )

    def _make_controls(self, questions: pd.DataFrame) -> dict[str, Control]:
        settings = self._settings
        return controls(settings.model_copy(update={"think_in": []}) if settings.translate_prompts else settings)

    def _keyed(self, questions: pd.DataFrame) -> dict[str, dict[Any, Any]]:
        """The questions by a hash of all in them that decides a trace."""
        columns = questions[QUESTION_COLUMNS]
        if name := self._settings.prefix_column:
            if name not in questions:
                raise InputError(f"prefix_column is {name!r}, which the prompts lack. {suggestion(name, questions)}")
            columns = columns.assign(thinking_prefix=text_column(questions, name))
        return {digest(*row.values()): row for row in columns.to_dict("records")}

    def _count_wanted(self) -> Iterator[tuple[tuple[str, str], int]]:
        for key, question in self.questions.items():
            needed = samples_needed(self._settings, question["question_id"])
            if not self._settings.translate_prompts:
                yield from (((label, key), count) for label, count in needed.items())
            elif count := needed.get(question["input_language"]):
                yield ("", key), count

    def slots_of(self, label: str, key: str, usable: Mapping[Slot, bool]) -> Iterator[Slot]:
        return self.request.slots_of(label, key, self._wanted[label, key], usable)

    def resolved_settings(self) -> dict[str, Any]:
        groups, given = control_groups(self._settings), self._settings.prefixes
        prefixes = {label: own.prefix for label, own in self._controls.items() if own.prefix and label not in groups}
        prefixes |= {name: given[name] for name in self._settings.placebos if name in given}
        return self._settings.model_dump() | self.sampling | {"prefixes": prefixes}

    def _job(self, label: str, key: str) -> tuple[str, Control]:
        question = self.questions[key]
        control = self._controls[label].for_prompt(question["input_language"])
        prefix = " ".join(filter(None, [control.prefix, question.get("thinking_prefix")]))
        return question["prompt"], replace(control, prefix=prefix, intervention=self._intervention)

    def jobs(self) -> Iterator[tuple[str, Control]]:
        return (self._job(label, key) for label, key in self._wanted)

    def dialogue(self, slot: Slot, label: str) -> Generator[Any, Any, Trace]:
        _, key, sample = slot
        prompt, control = self._job(label, key)
        # The seed leaves out the model, the engine and the budgets, so a longer budget continues the same thinking.
        # It leaves out the intervention too, so edited and unedited traces differ by the edit alone.
        steering = control.prefix, control.system_prompt, control.instruction, control.scripts
        sampling = self.sampling | ({"temperature": control.temperature} if control.temperature else {})
        seed = hashed_seed(self._settings.seed, key, languages.spelling(label), steering, sampling, sample)
        # With one seed, the guesses after different cuts of a trace would agree.
        seed = hashed_seed(seed, control.continuation.share) if control.continuation else seed
        trace = yield from self._engine.dialogue(prompt, control, seed, sampling)
        return {
            **dict.fromkeys(LEADING),
            **self.questions[key],
            **trace,
            "trace_id": generated_id(slot, trace),
            **slot._asdict(),
            "thinking_language": label,
            "thinking_prefix": control.prefix,
            "prefix_source": prefix_source(control.prefix),
            **({"control": kind} if (kind := control_kind(label)) else {}),
            **({"control_temperature": control.temperature} if control.temperature else {}),
            "answer_prefix": control.answer_prefix,
            "answer_language": control.answer_language,
            "system_prompt": control.system_prompt,
            "instruction": control.instruction,
            "scripts": ",".join(control.scripts),
            "model": self.request.model,
            "condition": self.request.condition,
            "seed": seed,
            **({"intervention": self._intervention.identity} if self._intervention else {}),
        }


def _identity(label: str, control: Control, folder: RunFolder) -> tuple[str, dict[str, Any]]:
    """Unused controls stay out, so that a new kind of control changes no earlier trace's id."""
    if folder.record.format_2_engines:
        # Format 2 kept every loop, and its traces serve either setting.
        control = replace(control, keeps_loops=False)
    return languages.spelling(label), {name: value for name, value in asdict(control).items() if value}
