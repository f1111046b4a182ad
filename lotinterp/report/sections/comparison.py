"""The diversity of all models and conditions, side by side."""

import shlex

import pandas as pd

from lotinterp import charts
from lotinterp.analysis.bootstrap import excludes_zero, mean_intervals, named
from lotinterp.analysis.diversity import METRICS, across_conditions, diversity_table
from lotinterp.analysis.results import Absent, Irrelevant
from lotinterp.charts.palette import Legend, language_name
from lotinterp.languages import find
from lotinterp.progress import counted
from lotinterp.report import figures, statistics
from lotinterp.report.arms import ReportedArm, arm_colours, arm_names, available
from lotinterp.report.content import Figure, Headline, Panel, Table
from lotinterp.report.headlines import chance_words, in_answers, interval_words, strength
from lotinterp.report.sections.diversity import diversity_cautions, failed_sets_cautions, few_common_cautions
from lotinterp.report.sections.traces import compliance_cautions
from lotinterp.report.wording import difference, extremes, number


def comparison_section(arms: list[ReportedArm]) -> Panel:
    scores = available(arms, lambda arm: arm.question_scores)
    metrics = [metric for metric in METRICS if all(metric in own for own in scores.values())]
    if len(scores) < 2 or not metrics:
        raise Irrelevant
    names, first = arm_names(scores), next(iter(scores))
    own_sets = list(first.members["set"].unique())
    # A set is compared with the same one of the first model or condition, or else with that one's anchor.
    rows = pd.DataFrame(
        {"key": f"{names[arm]}: {name}", "arm": names[arm], "set": name, **arm.keys, "temperature": arm.temperature}
        | {"versus": f"{names[first]}: {find(name, own_sets) or find(first.baseline or '', own_sets) or own_sets[0]}"}
        for arm in scores
        for name in arm.members["set"].unique()
    ).set_index("key")
    values = {
        metric: pd.concat([own[metric].add_prefix(f"{names[arm]}: ") for arm, own in scores.items()], axis="columns")
        for metric in metrics
    }
    values = {metric: across_conditions(own, first.analysis.questions) for metric, own in values.items()}
    table = rows.join(diversity_table(values, list(rows.index), first.analysis.questions))
    if not (metrics := [metric for metric in metrics if table[metric].notna().any()]):
        runs = shlex.join(dict.fromkeys(arm.run_name or arm.view.path.resolve().name for arm in arms))
        reason = "No question has a value in every set of every condition."
        raise Absent(reason, f"lotinterp report {runs} --questions all")
    for metric in metrics:
        compared = values[metric].reindex(columns=rows.index)
        gains = (compared - compared[rows["versus"]].to_numpy()).loc[:, rows["arm"] != names[first]]
        table = table.join(named(mean_intervals(gains), f"{metric}_gain"))
    colours, shown = first.palette.of(table["set"].unique()), table["arm"] + ": " + table["set"].map(language_name)
    legend = Legend(table["set"].map(colours).to_dict(), shown.to_dict())
    panel = Panel(
        [_finding(table, metric, legend) for metric in metrics], methods=[statistics.BOOTSTRAP, statistics.BONFERRONI]
    )
    if METRICS[metrics[0]].direction and table[f"{metrics[0]}_gain"].notna().any():
        panel.headlines.append(_headline(table, metrics[0], legend, first))
    asked = max(arm.traces["question_id"].nunique() for arm in scores)
    if first.analysis.questions == "all":
        panel.cautions.append("Each set is averaged over its own questions. Only the differences are paired.")
    else:
        panel.cautions += few_common_cautions(table, asked)
    panel.cautions += failed_sets_cautions(shown[table[metrics[0]].isna()].tolist())
    if len({arm.sets.size for arm in scores}) > 1:
        panel.cautions.append("The sets differ in size, and Distinct falls as a set grows.")
    if weakened := [names[arm] for arm in scores if diversity_cautions(arm) or compliance_cautions(arm)]:
        panel.cautions.append(
            f"The cautions under “Diversity of the answers” hold here too, for {'; '.join(weakened)}."
        )
    # One model whose conditions each have their own temperature is a sweep.
    sweep = table["model"].nunique() == 1 and table["temperature"].nunique() == len(scores)
    for metric in metrics:
        title = figures.metric_title(metric)
        if sweep:
            points = table[["set", "temperature", metric, f"{metric}_low", f"{metric}_high"]]
            chart = charts.lines(
                points.set_axis(["name", "x", "y", "low", "high"], axis="columns"), "Temperature", title, colours
            )
        elif len(table) <= 2 * len(scores):
            chart = charts.intervals(table, metric, title, legend)
        else:
            chart = charts.grouped_intervals(table, "set", metric, title, arm_colours(names), colours)
        caption = f"{METRICS[metric].name}, with 95 % intervals over questions."
        panel.figures.append(Figure(f"compared-{metric}", caption, chart))
    columns = {"arm": "Model or condition", "set": "Set", "questions": "Questions"}
    columns |= {metric: METRICS[metric].name for metric in metrics}
    columns[f"{metrics[0]}_gain"] = f"{METRICS[metrics[0]].name} minus that of {names[first]}"
    caption = f"All sets. Each is paired with the same language under {names[first]}, or else with its anchor."
    panel.tables.append(Table("comparison", caption, table.reset_index(drop=True), columns, 1))
    return panel


def _largest(table: pd.DataFrame, metric: str) -> tuple[pd.Series, int, int]:
    """The row with the largest difference, its number of questions, and the number of differences."""
    gains = table[f"{metric}_gain"].dropna()
    row = table.loc[gains.abs().idxmax()]
    return row, int(row.get(f"{metric}_questions", row["questions"])), len(gains)


def _finding(table: pd.DataFrame, metric: str, legend: Legend) -> str:
    values, questions = table[metric].dropna(), table.get(f"{metric}_questions", table["questions"]).max()
    extent = extremes(values, 1, "", table, lambda key: f"“{legend.name(key)}”")
    text = f"On {counted(questions, 'question')}, {METRICS[metric].name} is {extent}."
    if values.min() == values.max() or table[f"{metric}_gain"].isna().all():
        return text
    row, questions, comparisons = _largest(table, metric)
    gain = difference(row, f"{metric}_gain", "", questions, comparisons)
    return (
        f"{text} The largest paired difference, “{legend.name(row.name)}” minus “{legend.name(row['versus'])}”, is "
        f"{gain}."
    )


def _headline(table: pd.DataFrame, metric: str, legend: Legend, arm: ReportedArm) -> Headline:
    row, questions, comparisons = _largest(table, metric)
    is_clear = excludes_zero(row, f"{metric}_gain", questions, comparisons)
    counts, words = in_answers(metric, table[[metric]], arm)
    gain = in_answers(metric, row[[f"{metric}_gain{end}" for end in ("", "_low", "_high")]].astype("float64"), arm)[0]
    ours, theirs = (f"{number(counts[metric][key], 1)}" for key in (row.name, row["versus"]))
    text = (
        f"The largest change in diversity is from “{legend.name(row['versus'])}” to “{legend.name(row.name)}”: from "
        f"{theirs} to {ours} {words}."
    )
    basis = (
        f"On {counted(questions, 'question')}, this change {chance_words(is_clear)} ({interval_words(*gain.iloc[1:])})."
    )
    chart = charts.strip(counts, metric, words.capitalize(), Legend(legend, table["arm"].to_dict()))
    return Headline(text, basis, strength(*gain, is_clear=is_clear), chart)
