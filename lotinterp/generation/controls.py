"""From the settings to the text and limits that steer one trace."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lotinterp import languages
from lotinterp.control_groups import PLACEBO_PREFIXES, placebo_label, temperature_label
from lotinterp.errors import InputError, suggestion
from lotinterp.generation import phrases
from lotinterp.interventions.edits import Intervention
from lotinterp.scripts.mask import NATIVE, resolve_scripts
from lotinterp.settings import GenerateSettings

# As a key of system_prompts or instructions: for every language that has none of its own.
EVERY_LANGUAGE = "all"


@dataclass(frozen=True, eq=False)
class Continuation:
    """Where an earlier trace's thinking is cut, and what happens there."""

    share: float
    inserted: str = ""
    closes: bool = False
    # The earlier thinking, as text and as the ids of this tokenizer, and whether the model closed it.
    thinking: str = ""
    ids: NDArray[np.int32] | None = None
    tokenizer: str = ""
    closed_itself: bool = False


@dataclass(frozen=True)
class Control:
    max_thinking_tokens: int
    max_answer_tokens: int
    prefix: str = ""
    answer_prefix: str = ""
    answer_language: str = ""
    system_prompt: str = ""
    instruction: str = ""
    # The system prompt and instruction under which the answer is written, where they are others.
    answer_framing: tuple[str, str] | None = None
    scripts: tuple[str, ...] = ()
    mask_answer: bool = False
    # Negative, so that the default stays out of a trace's identity.
    keeps_loops: bool = False
    intervention: Intervention | None = None
    # In place of the request's, for the temperature control.
    temperature: float | None = None
    continuation: Continuation | None = None

    def for_prompt(self, input_language: str) -> Control:
        """With the script of the prompt's language in the place of Native."""
        if NATIVE not in self.scripts:
            return self
        if not (script := languages.usual_script(input_language)):
            raise InputError(f"The script {NATIVE} needs each prompt's input_language, and one has {input_language!r}.")
        return replace(self, scripts=resolve_scripts([script, *(name for name in self.scripts if name != NATIVE)]))


def thinking_languages(settings: GenerateSettings) -> list[str]:
    if [label.casefold() for label in settings.think_in] == [EVERY_LANGUAGE]:
        return list(phrases.thinking_prefixes())
    seen: dict[str, str] = {}
    for label in settings.think_in:
        if (spelling := languages.spelling(label)) in seen:
            raise InputError(f"think_in names one language twice: {seen[spelling]!r} and {label!r}.")
        seen[spelling] = label
    return settings.think_in


def controls(settings: GenerateSettings) -> dict[str, Control]:
    """A control for each thinking language, by the label that the user wrote. Free thinking is ""."""
    scripts = resolve_scripts(settings.scripts)
    if settings.mask_answer and not scripts:
        raise InputError("mask_answer needs scripts.")
    labels = thinking_languages(settings)
    for name in ("prefixes", "system_prompts", "instructions"):
        for key in getattr(settings, name):
            for_every = key == EVERY_LANGUAGE and name != "prefixes"
            if not for_every and not languages.find(key, [*labels, *settings.placebos, *phrases.thinking_prefixes()]):
                raise InputError(f"{name} has text for {key!r}, which is not a thinking language here.")
    own = {label: _control(label, settings, scripts) for label in labels or [""]}
    english = own.get(languages.find("en", labels) or "")
    return own | {label: replace(english, **changes) for label, changes in control_groups(settings).items() if english}


def control_groups(settings: GenerateSettings) -> dict[str, dict[str, Any]]:
    """For each control group, how it differs from English. Without English after a prefix, there are none."""
    names = [own for name in settings.placebos for own in (PLACEBO_PREFIXES if name == EVERY_LANGUAGE else [name])]
    texts = PLACEBO_PREFIXES | settings.prefixes
    if unknown := [name for name in names if name not in texts]:
        advice = f"{suggestion(unknown[0], PLACEBO_PREFIXES)} For your own, add --prefixes.{unknown[0]} TEXT."
        raise InputError(f"There is no placebo {unknown[0]!r}. {advice}")
    has_own_sets = "single" in settings.sampling and not (settings.translate_prompts or settings.continues)
    if not (has_own_sets and settings.use_prefix and languages.find("en", thinking_languages(settings))):
        return {}
    groups: dict[str, dict[str, Any]] = {placebo_label(name): {"prefix": texts[name]} for name in names}
    return groups | {temperature_label(value): {"temperature": value} for value in settings.control_temperatures}


def continuing_control(settings: GenerateSettings) -> Control:
    """What all the continuations of one condition share."""
    inserted = settings.insert or ""
    if settings.switch_to:
        inserted += "\n\n" + _prefix(settings.switch_to, settings)
    free = _control("", settings.model_copy(update={"answer_language": None}), resolve_scripts(settings.scripts))
    return replace(free, continuation=Continuation(settings.cut_at or 0.0, inserted, settings.close_at_cut))


def continuing(control: Control, trace: Mapping[str, Any], settings: GenerateSettings) -> Control:
    """With the text that steered this trace, and with its thinking. `trace` has "" for text that it lacks."""
    assert control.continuation
    framing, language = (trace["system_prompt"], trace["instruction"]), trace["answer_language"]
    answer_framing = _framing(language, settings) if settings.switch_for_answer and language else framing
    earlier = replace(
        control.continuation,
        thinking=trace["thinking"],
        ids=trace["thinking_ids"],
        tokenizer=trace["tokenizer"],
        closed_itself=trace["finish"] != "budget",
    )
    return replace(
        control,
        prefix=trace["thinking_prefix"],
        answer_prefix=trace["answer_prefix"] if settings.answer_prefix is None else settings.answer_prefix,
        answer_language=language,
        system_prompt=framing[0],
        instruction=framing[1],
        answer_framing=None if answer_framing == framing else answer_framing,
        continuation=earlier,
    )


def _prefix(label: str, settings: GenerateSettings) -> str:
    return _lookup(label, "prefixes", settings.prefixes, phrases.thinking_prefixes(), PLACEBO_PREFIXES)


def _control(label: str, settings: GenerateSettings, scripts: tuple[str, ...]) -> Control:
    framing, prefix = _framing(label, settings), ""
    if label and settings.use_prefix:
        prefix = _prefix(label, settings)
    if label and not (prefix or any(framing) or settings.prefix_column):
        raise InputError(f"Nothing would make the model think in {label!r}: it has no prefix and no instruction.")
    language = settings.answer_language or ("en" if prefix and settings.answer_prefix is None else "free")
    language = {"thinking": label, "free": ""}.get(language.casefold(), language)
    answer_prefix = settings.answer_prefix
    if answer_prefix is None:
        answer_prefix = _lookup(language, "answer_prefix", {}, phrases.answer_prefixes()) if language else ""
    answer_framing = _framing(language, settings) if settings.switch_for_answer and language else framing
    return Control(
        settings.max_thinking_tokens,
        settings.max_answer_tokens,
        prefix,
        answer_prefix,
        languages.spelling(language),
        *framing,
        answer_framing=None if answer_framing == framing else answer_framing,
        scripts=scripts,
        mask_answer=settings.mask_answer,
        keeps_loops=not settings.stop_loops,
    )


def _framing(label: str, settings: GenerateSettings) -> tuple[str, str]:
    def text(name: str, own: Mapping[str, str]) -> str:
        if label and (key := languages.find(label, [key for key in own if key != EVERY_LANGUAGE])):
            return own[key]
        if EVERY_LANGUAGE in own or not (settings.instruct and label):
            return own.get(EVERY_LANGUAGE, "")
        return _lookup(label, name, {}, phrases.framing(name))

    return text("system_prompts", settings.system_prompts), text("instructions", settings.instructions)


def _lookup(label: str, setting: str, *tables: Mapping[str, str]) -> str:
    """The text of the closest label. One for Bokmål is not overridden by the user's text for Norwegian."""
    for same in (languages.spelling, languages.meaning):
        for table in tables:
            for key, text in table.items():
                if same(key) == same(label):
                    return text
    flag = "--answer-prefix" if setting == "answer_prefix" else f"--{setting.replace('_', '-')}.{label}"
    raise InputError(f"There is no built-in text for the language {label!r}. Check the name, or give {flag} TEXT.")
