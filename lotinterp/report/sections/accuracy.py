"""Accuracy within one arm, and across masks and models."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from lotinterp import charts
from lotinterp.analysis.accuracy import accuracy, is_right, paired_gains
from lotinterp.analysis.bootstrap import excludes_zero
from lotinterp.analysis.results import Absent, Irrelevant
from lotinterp.charts.palette import Legend, language_name
from lotinterp.progress import counted
from lotinterp.report import statistics
from lotinterp.report.arms import ReportedArm, arm_colours, arm_names, available
from lotinterp.report.content import Figure, Headline, Panel, Table
from lotinterp.report.headlines import by_question, chance_words, interval_words, range_headline, strength
from lotinterp.report.sections.traces import unfinished_cautions
from lotinterp.report.wording import difference, extremes, number
from lotinterp.sets import set_labels
from lotinterp.traces import without_spares

GROUPINGS = ("difficulty", "supercategory", "subject")
_MOST_DIFFERENCES = 3
_UNFINISHED = "They count all the same, so accuracy also reflects the token budget."
_COLUMNS = {
    "accuracy": "Accuracy, %",
    "right": "Right",
    "wrong": "Wrong",
    "no_answer": "No answer",
}
_BOUNDS = {"lower_bound": "If those are wrong, %", "upper_bound": "If those are right, %"}


def accuracy_section(arm: ReportedArm) -> Panel:
    table = accuracy(arm.checked, arm.language_column).rename_axis("language")
    if table["accuracy"].isna().all():
        raise Absent("The expected answers in the column gold are no letters, numbers or puzzle solutions.")
    count = counted(without_spares(arm.checked)["verdict"].count(), "generation")
    included = ", finished or not" if arm.finish_is_recorded else ""
    finding = f"Over {count}{included}, accuracy is {extremes(table['accuracy'].dropna(), 1, ' %', table)}."
    panel = Panel([finding + bounds_sentences(table)], unfinished_cautions(arm, _UNFINISHED))
    traces, lead = without_spares(arm.checked), f"By the language of the {arm.varied}, the share of right answers is"
    questions = by_question(100 * is_right(traces["verdict"]), traces, arm.language_column)
    headline = range_headline(
        arm,
        lead if len(table) > 1 else "The share of right answers is",
        table["accuracy"],
        questions,
        "Right answers, %",
        0,
        " %",
    )
    if "does not survive" in panel.findings[0]:
        headline = replace(
            headline,
            basis=f"{headline.basis} Answers that could not be read might explain it.",
            strength=min(headline.strength, 1),
        )
    panel.headlines.append(headline)
    panel.methods = [
        "We read each final answer from its text. Accuracy counts every generation that has an expected answer, "
        "finished or not.",
        statistics.BOOTSTRAP,
        statistics.SHARES,
    ]
    if unchecked := int(table[["no_gold", "unreadable_gold"]].sum(axis=None)):
        panel.cautions.append(f"{counted(unchecked, 'trace')} not checked, for lack of a gold that can be read.")
    columns = {"language": "Language", **_COLUMNS}
    if table["no_answer"].any():
        columns |= _BOUNDS
    if table["validity"].notna().any():
        columns["validity"] = "Validity, %"
    if "disagreements" in table and table["given"].any():
        panel.cautions.append(
            f"The files' own verdicts differ from ours for {counted(table['disagreements'].sum(), 'trace')}."
        )
        columns |= {"given_accuracy": "The file's, %", "disagreements": "Disagreements"}
    chart = charts.intervals(table, "accuracy", "Accuracy, %", arm.colours, charts.PERCENT)
    panel.figures.append(Figure("accuracy", "Accuracy by language, with 95 % intervals over questions.", chart))
    panel.tables.append(Table("accuracy", "Accuracy, and the counts behind it.", table.reset_index(), columns, 1))
    for name in arm.varying(*GROUPINGS):
        grouped = accuracy(arm.checked, [arm.language_column, name]).rename_axis(["language", name])
        panel.tables.append(Table(f"accuracy_by_{name}", f"Accuracy by {name}", grouped.reset_index()))
        if pd.api.types.is_numeric_dtype((rows := grouped.reset_index())[name]) and rows["accuracy"].notna().any():
            chart = charts.language_lines(rows, name, "accuracy", name.capitalize(), "Accuracy, %", arm.colours)
            panel.figures.append(Figure(f"accuracy-by-{name}", f"Accuracy by language and {name}.", chart))
    return panel


def bounds_sentences(table: pd.DataFrame, name: Callable[[Any], str] = language_name) -> str:
    """To follow a finding on a table from `accuracy`, if its rows differ in how many answers could be read."""
    table = table.dropna(subset="accuracy")
    unread, lower, upper = 100 - table["answered"], table["lower_bound"], table["upper_bound"]
    if unread.round(1).nunique() < 2:
        return ""
    worst, best = lower.idxmin(), lower.idxmax()
    bounds = [
        f"{number(lower[row], 1)}{f' to {number(upper[row], 1)}' * bool(unread[row])} % for {name(row)}"
        for row in dict.fromkeys([worst, best, unread.idxmax()])
    ]
    text = (
        f" The share of traces without a readable answer differs: it is {extremes(unread, 1, ' %', name=name)}. "
        f"They count as wrong. With none to all of them right, accuracy would be {', and '.join(bounds)}."
    )
    if worst == best:
        return text
    text += " The gap between the lowest and the highest accuracy"
    if (least := round(lower[best] - upper[worst], 9)) <= 0:
        return f"{text} does not survive these bounds: unread answers alone could explain it."
    return f"{text} survives these bounds by {number(least, 1)} points. That does not rule out chance."


def masks_section(arms: list[ReportedArm]) -> Panel:
    checked = available(arms, lambda arm: without_spares(arm.checked))
    checked = {arm: traces for arm, traces in checked.items() if traces["verdict"].notna().any()}
    if len(checked) < 2:
        raise Irrelevant
    names, tables, panel = arm_names(checked), [], Panel()
    overall = []
    for arm, traces in checked.items():
        # A condition is compared with its own model's first one, and a model with the first model.
        same_model = next(other for other in checked if other.model == arm.model)
        baseline = next(iter(checked)) if same_model is arm else same_model
        table = accuracy(traces, arm.language_column).rename_axis("language")
        panel.cautions += [f"{names[arm]}: {text}" for text in unfinished_cautions(arm, _UNFINISHED)]
        if baseline is not arm:
            gains = paired_gains(traces, checked[baseline], arm.language_column)
            table = table.join(gains).assign(baseline=names[baseline])
            if pd.notna(gains["gain"].iloc[-1]):
                count = _paired_questions(traces, checked[baseline], arm.language_column)
                pair = {"arm": names[arm], "baseline": names[baseline], "questions": count}
                overall.append(pair | gains.iloc[-1].to_dict() | arm.keys)
        tables.append(table.reset_index().assign(arm=names[arm], **arm.keys))
    table = pd.concat(tables, ignore_index=True)
    panel.findings = [
        f"On {counted(row['questions'], 'question')} over all languages, the accuracy of “{row['arm']}” minus that of "
        f"“{row['baseline']}” is {difference(row, 'gain', ' points', row['questions'], len(checked) - 1)}."
        for row in sorted(overall, key=lambda row: -abs(row["gain"]))[:_MOST_DIFFERENCES]
    ] + [f"These are the largest of {len(overall)} differences."] * (len(overall) > _MOST_DIFFERENCES)
    panel.findings = panel.findings or ["The models and conditions share no questions, so no difference is paired."]
    chart = charts.grouped_intervals(
        table, "language", "accuracy", "Accuracy, %", arm_colours(names), arms[0].palette.of(table["language"].unique())
    )
    panel.figures.append(
        Figure("accuracy-compared", "Accuracy by language, with 95 % intervals over questions.", chart)
    )
    columns = {
        "arm": "Model or condition",
        "language": "Language",
        "accuracy": "Accuracy, %",
        "gain": "Paired difference",
        "baseline": "From",
        "validity": "Validity, %",
    }
    panel.tables.append(Table("accuracy_compared", "Accuracy counts every generation.", table, columns, 1))
    if overall:
        panel.tables.append(Table("accuracy_gains", "Differences over all languages", pd.DataFrame(overall)))
        panel.headlines.append(_largest_gain(pd.DataFrame(overall), arm_colours(names)))
        panel.methods = [statistics.BOOTSTRAP, *[statistics.BONFERRONI] * (len(overall) > 1)]
    return panel


def _largest_gain(gains: pd.DataFrame, legend: Legend) -> Headline:
    row = gains.loc[gains["gain"].abs().idxmax()]
    is_clear = excludes_zero(row, "gain", row["questions"], len(gains))
    how = f"{number(abs(row['gain']), 1)} points {'more' if row['gain'] > 0 else 'less'} often than"
    text = f"“{row['arm']}” was right {how if row['gain'] else 'as often as'} “{row['baseline']}”"
    text += ", the largest difference in accuracy." if len(gains) > 1 else "."
    basis = (
        f"{counted(row['questions'], 'question')}, {interval_words(row['gain_low'], row['gain_high'])}. It "
        f"{chance_words(is_clear)}."
    )
    chart = charts.strip(gains.set_index("arm"), "gain", "Difference in accuracy, points", legend)
    return Headline(text, basis, strength(row["gain"], row["gain_low"], row["gain_high"], is_clear=is_clear), chart)


def _paired_questions(traces: pd.DataFrame, baseline: pd.DataFrame, by: str) -> int:
    ours, theirs = (
        set(zip(judged["question_id"], set_labels(judged, by), strict=True))
        for judged in (table.dropna(subset="verdict") for table in (traces, baseline))
    )
    return len({question for question, _ in ours & theirs})
