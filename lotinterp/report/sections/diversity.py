"""How diverse the answers are."""

import pandas as pd

from lotinterp import charts
from lotinterp.analysis.bootstrap import excludes_zero
from lotinterp.analysis.correlation import correlate
from lotinterp.analysis.coverage import coverage_cautions
from lotinterp.analysis.diversity import METRICS, against_mixed, compared_questions, published_similarity
from lotinterp.analysis.pluralism import pluralism
from lotinterp.analysis.results import Absent
from lotinterp.charts.palette import language_name
from lotinterp.progress import counted
from lotinterp.readers.released import RELEASED
from lotinterp.report import figures, statistics
from lotinterp.report.arms import ReportedArm
from lotinterp.report.citations import LOT_PAPER
from lotinterp.report.content import Figure, Headline, Panel, Table
from lotinterp.report.headlines import chance_words, in_answers, interval_words, range_headline, strength
from lotinterp.report.sections.traces import compliance_cautions, unfinished_cautions
from lotinterp.report.wording import association, counted_each, difference, extremes, listed, number, tied_with
from lotinterp.run.set_scores import SCORE_COLUMN
from lotinterp.sets import MIXED_SET
from lotinterp.settings import scored_as
from lotinterp.traces import text_column

_COVERAGE = {"cut": "Answers cut", "unreadable": "Answers unreadable"}


def few_common_cautions(table: pd.DataFrame, asked: int) -> list[str]:
    common = table["questions"].max()
    return [f"Only {common:,} of {asked:,} questions are common to all sets."] if 2 * common < asked else []


def diversity_cautions(arm: ReportedArm) -> list[str]:
    table, asked = arm.diversity, arm.traces["question_id"].nunique()
    cautions = few_common_cautions(table, asked) if arm.analysis.questions == "common" else []
    unfinished = int((arm.traces["finish"] != "stop").sum())
    if unfinished and arm.scoring.include_unfinished:
        cautions.append(f"Scoring admitted unfinished traces: {unfinished:,} of {len(arm.traces):,}.")
    elif not arm.scoring.include_unfinished:
        cautions += unfinished_cautions(arm, "The sets hold only the others, which may not be typical.")
    cautions += coverage_cautions(table)
    # Imported scores have no scorer here that could check them.
    if arm.scorers.keys() & set(map(scored_as, arm.embedded_metrics)) and (unchecked := int(table["unchecked"].sum())):
        cautions.append(
            f"It is not known whether the embedder could read {counted(unchecked, 'answer')} in full. "
            f"To check: {arm.command('score')}"
        )
    return cautions


def diversity_section(arm: ReportedArm) -> Panel:
    table = arm.diversity
    metrics = [metric for metric in METRICS if metric in table and table[metric].notna().any()]
    panel = Panel([_finding(table, metric, arm.baseline) for metric in metrics], diversity_cautions(arm))
    panel.cautions += _missing(arm) + compliance_cautions(arm)
    if not metrics:
        reason = " ".join(["No question has a value in every set.", *_missing(arm), *coverage_cautions(table)])
        raise Absent(reason, arm.command("report", "--questions all"))
    whole = arm.with_controls.diversity
    drawn = [charts.intervals(whole, metric, figures.metric_title(metric), arm.colours) for metric in metrics]
    which = "the questions that all sets share" if arm.analysis.questions == "common" else "each set's own questions"
    plotted = listed(metrics, lambda metric: METRICS[metric].name)
    caption = f"{plotted} of sets of {arm.sets.size} answers, on {which}, with 95 % intervals over questions."
    caption += " The dashed line is the anchor." * bool(arm.baseline) + " Hollow diamonds are controls." * (
        len(whole) > len(table)
    )
    panel.methods = _methods(arm, metrics, which)
    if METRICS[metrics[0]].direction:
        panel.headlines = _headlines(arm, metrics[0])
    panel.figures.append(Figure("diversity", caption, charts.side_by_side(drawn)))
    columns = {"set": "Set", "questions": "Questions"}
    for metric in metrics:
        columns[metric] = METRICS[metric].name
        if f"{metric}_gain" in table and len(metrics) < 3 and len(table) > 1:
            columns[f"{metric}_gain"] = f"minus {language_name(arm.baseline)}, paired"
    columns |= {name: title for name, title in _COVERAGE.items() if name in table and table[name].any()}
    panel.tables.append(
        Table(
            "diversity", "Diversity by language, with 95 % intervals over questions.", whole.reset_index(), columns, 1
        )
    )
    if table[metrics[0]].drop(MIXED_SET, errors="ignore").count() > 1 and table[metrics[0]].notna().get(MIXED_SET):
        panel.tables.append(_strategies(arm, metrics))
    if {"distinct", "quality"} <= set(metrics):
        _add_quality(panel, arm)
    by_question = pd.DataFrame({metric: values.stack() for metric, values in arm.question_scores.items()})
    if "pluralism" in metrics:
        by_question = by_question.join(pluralism(arm.members, arm.traces).drop(columns="pluralism"))
    panel.tables += [
        _question_choice(arm, metrics),
        Table("diversity_by_question", "The metrics by question", by_question.dropna(how="all").reset_index()),
    ]
    return panel


def _methods(arm: ReportedArm, metrics: list[str], which: str) -> list[str]:
    admitted = (
        f", {'including' if arm.scoring.include_unfinished else 'without'} unfinished traces," * arm.finish_is_recorded
    )
    sentences = [f"Following {LOT_PAPER}, we compared sets of {arm.sets.size} answers{admitted} on {which}."]
    for metric in metrics:
        sentences.append(_scorer_sentence(arm, metric))
        if (source := scored_as(metric)) in SCORE_COLUMN and arm.view.carried_set_scores(source)[
            SCORE_COLUMN[source]
        ].notna().any():
            whose = (
                f"by {LOT_PAPER}"
                if text_column(arm.traces, f"{source}_scorer").str.contains(RELEASED).any()
                else "elsewhere"
            )
            sentences.append(
                f"The scores behind {METRICS[source].name} were computed {whose}, and came with the imported files."
            )
    return [*sentences, statistics.BOOTSTRAP]


def failed_sets_cautions(names: list[str]) -> list[str]:
    which = listed(names, "“{}”".format, 4) if names else ""
    return [f"Diversity is left out where most questions lack a full set of usable answers: {which}."] * bool(names)


def _headlines(arm: ReportedArm, metric: str) -> list[Headline]:
    table, words = in_answers(metric, arm.diversity[[metric]].dropna(), arm)
    questions = in_answers(metric, compared_questions(arm.question_scores[metric], arm.analysis.questions), arm)[0]
    single, headlines = table[metric].drop(MIXED_SET, errors="ignore"), []
    beside_mixed = arm.baseline in single and MIXED_SET in table.index
    if len(single) > (1 if beside_mixed else 0):
        lead = f"{'By thinking language, the' if len(single) > 1 else 'The'} number of {words} is"
        lead = f"The score out {words} is" if words.startswith("of") else lead
        ranged = range_headline(arm, lead, single, questions, words.capitalize(), 1)
        # Beside the main finding, an unclear range or one of two languages adds little.
        adds_little = arm.baseline and (len(single) == 2 or (len(single) > 2 and ranged.strength < 1))
        headlines += [] if adds_little and arm.language_column == "thinking_language" else [ranged]
    if beside_mixed:
        row, mixed = arm.diversity.loc[MIXED_SET], table[metric][MIXED_SET]
        gain = in_answers(metric, row[[f"{metric}_gain{end}" for end in ("", "_low", "_high")]], arm)[0]
        best = (single * METRICS[metric].direction).idxmax()
        text = (
            f"Mixing thinking languages gave {number(mixed, 1)} {words}, against {number(single[arm.baseline], 1)} "
            f"for {language_name(arm.baseline)}"
        )
        text += (
            "."
            if best == arm.baseline
            else (
                f" and {number(single[best], 1)} for {listed(tied_with(single, best, 1), most=3)}, the best single "
                "language."
            )
        )
        is_clear = excludes_zero(row, f"{metric}_gain", row.get(f"{metric}_questions", row["questions"]))
        basis = f"The gap to {language_name(arm.baseline)} {chance_words(is_clear)} ({interval_words(*gain.iloc[1:])})."
        ends = table.loc[list(dict.fromkeys([arm.baseline, best, MIXED_SET]))]
        headlines.append(
            Headline(
                text,
                basis,
                strength(*gain, is_clear=is_clear) - 0.1,
                charts.strip(ends, metric, words.capitalize(), arm.colours),
            )
        )
    return headlines


def _missing(arm: ReportedArm) -> list[str]:
    """Every answer that a metric does without."""
    table, traces, texts = arm.diversity, arm.traces, []
    if unused := int(table["left_out"].sum()):
        why = "for having no answer" if arm.view.scoring.include_unfinished else "as unfinished or without an answer"
        texts.append(f"{counted(unused, 'trace')} left out {why}.")
    if len(empty := table.index[~table.index.isin(arm.members["set"])]):
        texts.append(f"No question has enough usable answers for {listed(empty)}.")
    if "quality" in arm.question_scores and (count := (traces["judgement"].notna() & traces["quality"].isna()).sum()):
        texts.append(f"Counted as missing: {counted(count, 'judgement')} that could not be read.")
    if "pluralism" in arm.question_scores and (count := pluralism(arm.members, traces)["unreadable"].sum()):
        texts.append(f"Counted as missing: {counted(count, 'answer')} that named no option.")
    unscored = [METRICS[metric] for metric in arm.scoring.metrics if metric not in arm.complete_scores]
    return texts + [own.needs or f"{own.name} is not scored yet: {arm.command('score')}" for own in unscored]


def _finding(table: pd.DataFrame, metric: str, baseline: str | None) -> str:
    values = table[metric].dropna()
    values = values.drop(MIXED_SET, errors="ignore") if len(values) > 1 else values
    used = table.get(f"{metric}_questions", table["questions"])[values.index]
    text = f"On {counted_each(used, 'question')}, {METRICS[metric].name} is {extremes(values, 1, intervals=table)}."
    if f"{metric}_gain" in table and table[f"{metric}_gain"].notna().get(MIXED_SET):
        gain = difference(table.loc[MIXED_SET], f"{metric}_gain", "", used.min())
        text += f" Mixed-language sampling minus {language_name(baseline)} is {gain}."
    return text


def _strategies(arm: ReportedArm, metrics: list[str]) -> Table:
    tables = {
        metric: against_mixed(
            arm.question_scores[metric],
            arm.baseline,
            arm.analysis.questions,
            higher_is_better=METRICS[metric].direction >= 0,
        )
        for metric in metrics
        if arm.diversity[metric].notna()[MIXED_SET] and arm.diversity[metric].count() > 1
    }
    caption = (
        "Mixed against single-language sampling. The best language is chosen on these same data, which flatters it."
    )
    columns = {"name": "Metric", "shown": "Strategy", "value": "Value", "mixed_gain": "Mixed minus this, paired"}
    table = pd.concat(tables, names=["metric"]).reset_index()
    names = (
        table["strategy"]
        .str.replace(r"(?<=\().*(?=\)$)", lambda labels: listed(labels[0].split(", ")), regex=True)
        .map(language_name)
    )
    return Table(
        "strategies",
        caption,
        table.assign(name=[METRICS[own].name for own in table["metric"]], shown=names),
        columns,
        1,
    )


def _question_choice(arm: ReportedArm, metrics: list[str]) -> Table:
    scores = {metric: arm.question_scores[metric] for metric in metrics}
    table, columns = {"questions": scores[metrics[0]].count()}, {"set": "Set", "questions": "Questions"}
    for metric, values in scores.items():
        table |= {f"{metric}_{kind}": compared_questions(values, kind).mean() for kind in ("all", "common")}
        columns |= {f"{metric}_{kind}": f"{METRICS[metric].name}, {kind}" for kind in ("all", "common")}
    if "similarity" in scores and text_column(arm.traces, "similarity_scorer").str.contains(RELEASED).all():
        table["similarity_as_published"] = published_similarity(arm.scored_members["similarity"]).mean()
        columns["similarity_as_published"] = "Similarity, as published"
    frame = pd.DataFrame(table).reindex(arm.members["set"].unique()).rename_axis("set").reset_index()
    # It adds nothing to the page when every set has every question.
    differs = any(values.isna().any(axis=None) for values in scores.values()) or "similarity_as_published" in table
    caption = "On each set's own questions and on the common ones" + "." * differs
    return Table(
        "diversity_all_and_common",
        caption,
        frame,
        columns if differs else {},
        2,
        exact=True,
        order_by=f"{metrics[0]}_common",
    )


def _add_quality(panel: Panel, arm: ReportedArm) -> None:
    table = arm.diversity.dropna(subset=["distinct", "quality"])
    single = table.drop(MIXED_SET, errors="ignore")
    result = correlate(single["distinct"], single["quality"])
    panel.findings.append(association(result.pearson, "Quality", "Distinct"))
    if len(table):
        titles = figures.metric_title("distinct"), "Quality"
        chart = figures.against(
            arm.with_controls.diversity["distinct"], arm.with_controls.diversity, "quality", titles, arm.colours
        )
        panel.figures.append(Figure("diversity-quality", "Diversity against quality, with 95 % intervals.", chart))
    panel.tables.append(Table("diversity_quality", "Distinct against Quality", result.to_frame().reset_index()))


def _scorer_sentence(arm: ReportedArm, metric: str) -> str:
    if metric == "expected_distinct":
        return (
            f"Expected Distinct is the mean over all subsets of {arm.sets.subset_size} answers, on every question "
            "that has so many."
        )
    if metric == "pluralism":
        return "Pluralism is the entropy of the choices over the log of the number of possible outcomes."
    if metric == "quality":
        judge = arm.scorers.get("quality")
        judged_by = arm.short(judge.model) if judge else "the imported judge"
        return f"Quality is adherence plus quality, as judged by {judged_by}."
    choice = arm.scoring.choice(metric)
    model = arm.short(choice["model"])
    if metric == "vendi":
        return (
            "The Vendi score is the exponential of the entropy of the eigenvalues of the answers' cosines under "
            f"{model}, divided by their number."
        )
    if metric == "similarity":
        return f"Similarity is the mean cosine of {model} over pairs of answers."
    score = "cosine" if choice["equivalence"] == "cosine" else "probability"
    return f"For Distinct, two answers are the same when the {score} of {model} is above {choice['threshold']}."
