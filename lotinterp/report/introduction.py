"""The title and the two sentences that say what was studied."""

from os.path import commonprefix
from pathlib import Path

import pandas as pd

from lotinterp.control_groups import PLACEBO, TEMPERATURE, control_kind
from lotinterp.progress import counted
from lotinterp.report.arms import ReportedArm
from lotinterp.report.sources import Sources
from lotinterp.report.wording import counted_each, listed
from lotinterp.traces import group_labels, text_column, without_spares

_MOST_NAMED = 9


def _models(arms: list[ReportedArm]) -> list[str]:
    return list(dict.fromkeys(Path(arm.model).name for arm in arms if arm.model))


def title(sources: Sources) -> str:
    arms, (first, *others) = list(sources.captures), sources.runs
    if others:
        return f"{first} compared with {listed(others, str)}"
    whose = listed(_models(arms) or ["a model"], str, 3)
    if not any(arm.has_thinking or (arm.traces["thinking_language"] != "").any() for arm in arms):
        derived = (
            f"The answers of {whose}"
            if any((arm.traces["answer"] != "").any() for arm in arms)
            else f"Texts as {whose} reads them"
        )
    elif any(arm.varying("thinking_language") for arm in arms):
        derived = f"What the language of thinking does to {whose}"
    else:
        derived = f"In which language does {whose} think?"
    return sources.runs[first].folder.settings.get("title") or derived


def introduction(sources: Sources) -> str:
    arms = list(sources.captures)
    columns = ["question_id", "input_language", "thinking_language", "task", "prompt"]
    plain = [arm for arm in arms if not arm.continuation] or arms
    traces = pd.concat(
        [without_spares(arm.traces).reindex(columns=columns).assign(arm=n) for n, arm in enumerate(plain)],
        ignore_index=True,
    )
    return f"{_what_was_asked(arms, traces)} {_what_varied(arms, traces)}"


def _what_was_asked(arms: list[ReportedArm], traces: pd.DataFrame) -> str:
    named, prompts = (
        list(filter(None, text_column(traces, "task").unique())),
        arms[0].run.folder.settings.get("prompts"),
    )
    named = [Path(prompts).name] if isinstance(prompts, str) else named
    # A harness names a task for each language and subject.
    if len(named) > 1 and len(shared := commonprefix(named).rpartition("_")[0]) > 3:  # noqa: RUF071
        named = [shared]
    example = " ".join(traces["prompt"].iloc[0].split())
    which = f" from {listed(named, str, 3)}" if named else f" such as “{example}”" if 0 < len(example) <= 70 else ""
    samples = traces.groupby(["arm", "question_id", "input_language", "thinking_language"]).size()
    times = "once" if samples.max() == 1 else counted_each(samples, "time")
    who = listed(_models(arms), str, 4) if _models(arms) else "A model that the files do not name"
    if not any((arm.traces["answer"] != "").any() or arm.has_thinking for arm in arms):
        return f"{who} read {counted(traces['question_id'].nunique(), 'text')}."
    origin = "" if any(arm.requests for arm in arms) else ", in files that were imported"
    each = " in each language" if len(samples) > len(traces[["arm", "question_id"]].drop_duplicates()) else ""
    return f"{who} answered {counted(traces['question_id'].nunique(), 'question')}{which}, {times}{each}{origin}."


def _what_varied(arms: list[ReportedArm], traces: pd.DataFrame) -> str:
    thinking, prompts = (
        group_labels(traces, name).dropna().unique() for name in ("thinking_language", "input_language")
    )
    conditions = list(dict.fromkeys(arm.condition for arm in arms))
    cuts, edits = any(arm.continuation for arm in arms), any(arm.intervention for arm in arms)
    varied = [
        len(thinking) > 1
        and f"the language of the thinking that came before each answer ({listed(thinking, most=_MOST_NAMED)})",
        len(prompts) > 1 and f"the language of the prompt ({listed(prompts, most=_MOST_NAMED)})",
        cuts and "the point at which the thinking was cut and drawn again",
        edits and "how the model's states were edited",
        len(conditions) > 1 and not (cuts or edits) and f"the condition ({listed(conditions, str, 6)})",
        len(_models(arms)) > 1 and "the model",
    ]
    parts = [part for part in varied if isinstance(part, str)]
    text = f"What varied was {listed(parts, str)}" if parts else "Nothing was varied"
    if not len(thinking) and any(arm.has_thinking for arm in arms):
        text += ", and the language of thinking was left to the model"
    kinds = {control_kind(label) for arm in arms for label in arm.with_controls.labels}
    controls = [
        words
        for kind, words in {PLACEBO: "with unusual openings", TEMPERATURE: "at a higher temperature"}.items()
        if kind in kinds
    ]
    return text + (f", beside English {' and '.join(controls)} as controls." if controls else ".")
