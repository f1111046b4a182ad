"""What steering and erasure do to the language of the thinking, and to diversity, accuracy and fluency."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from lotinterp import charts
from lotinterp.analysis.bootstrap import excludes_zero, mean_intervals, named
from lotinterp.analysis.diversity import across_conditions
from lotinterp.analysis.results import Absent, Irrelevant
from lotinterp.analysis.steering import (
    LEAST_RELEVANCE,
    MOST_PERPLEXITY,
    MOST_REPETITION,
    faults,
    in_language,
    trace_measures,
)
from lotinterp.charts.palette import language_name, series_colours
from lotinterp.languages import find
from lotinterp.progress import counted
from lotinterp.report import statistics
from lotinterp.report.arms import ReportedArm
from lotinterp.report.content import Figure, Headline, Panel, Table
from lotinterp.report.headlines import UNCLEAR, by_question, chance_words, strength
from lotinterp.report.sections.diversity import failed_sets_cautions
from lotinterp.report.wording import difference, number, with_interval
from lotinterp.sets import FREE_SET
from lotinterp.traces import without_spares

_MEASURES = {
    "in_language": "Thinking in the language, %",
    "distinct": "Distinct",
    "similarity": "Similarity",
    "accuracy": "Accuracy, %",
    "perplexity": "Perplexity",
    "relevance": "Relevance to the prompt",
    "repetition": "Repetition, %",
}
_CURVES = {"steering": "language", "random": "random"}
_SWEEP = ["model", "thinking_language", "toward", "from", "layers", "span", "unit_norm"]


def _diversity(arms: list[ReportedArm]) -> Iterator[pd.DataFrame]:
    """By the subject's number and thinking language, on the questions that one model's conditions share."""
    tables: dict[str, dict[str, dict[int, pd.DataFrame]]] = defaultdict(lambda: defaultdict(dict))
    for place, arm in enumerate(arms):
        with suppress(Absent):
            for metric in _MEASURES.keys() & arm.question_scores.keys():
                tables[metric][arm.model][place] = arm.question_scores[metric]
    for metric, models in sorted(tables.items()):
        compared = [
            across_conditions(pd.concat(own, axis="columns"), arms[0].analysis.questions) for own in models.values()
        ]
        intervals = pd.concat(map(mean_intervals, compared))
        yield named(intervals, metric).assign(**{f"{metric}_questions": intervals["questions"]})


def _measured(arms: list[ReportedArm]) -> pd.DataFrame:
    table = pd.concat(dict(enumerate(map(trace_measures, arms))))
    for scores in _diversity(arms):
        table = table.assign(**scores.reindex(table.index))
    about = pd.DataFrame([arm.keys | arm.intervention for arm in arms])
    about = about.reindex(
        columns=["model", "condition", "kind", "toward", "from", "strength", "share", "layers", "span", "unit_norm"]
    )
    about["layers"] = about["layers"].map(lambda layers: ",".join(map(str, layers)), na_action="ignore")
    table = table.rename_axis(["subject", "thinking_language"]).reset_index("thinking_language")
    return (
        about.astype({"span": object, "unit_norm": object})
        .fillna({"kind": "none", "span": "thinking", "unit_norm": False})
        .join(table)
        .reset_index(names="place")
    )


def _chart(sweep: pd.DataFrame, measure: str, title: str, *, small: bool = False) -> charts.Chart:
    # At strength 0 the two directions are the same.
    origin = sweep[sweep["strength"] == 0].head(1)
    rows = pd.concat([sweep, *(origin.assign(kind=kind) for kind in sweep["kind"].unique())])
    rows = rows.drop_duplicates(["kind", "strength"]).assign(name=lambda rows: rows["kind"].map(_CURVES))
    rows = rows.rename(columns={"strength": "x", measure: "y", f"{measure}_low": "low", f"{measure}_high": "high"})
    if measure == "perplexity":
        rows[["y", "low", "high"]], title = np.log(rows[["y", "low", "high"]]), "Log perplexity, nats a token"
    colours = series_colours(_CURVES.values(), _CURVES["random"])
    return charts.lines(rows, "Strength", title, colours, _CURVES["random"], small=small)


def _unedited(table: pd.DataFrame, sweep: pd.DataFrame) -> pd.DataFrame:
    """The same model's unedited thinking, in the languages at both ends of the sweep."""
    first = sweep.iloc[0]
    rows = table[(table["model"] == first["model"]) & ((table["kind"] == "none") | (table["strength"] == 0))]
    ends = [first["thinking_language"], first["toward"]]
    return rows[[find(label, ends) is not None for label in rows["thinking_language"]]]


def _gain(arms: list[ReportedArm], best: pd.Series, rival: pd.Series) -> pd.Series:
    """In the share of thinking that reaches the language, paired by question."""
    ours, theirs = (
        by_question(
            100 * in_language(arms[row["place"]]), without_spares(arms[row["place"]].traces), "thinking_language"
        )[row["thinking_language"]]
        for row in (best, rival)
    )
    gain = mean_intervals((ours - theirs).to_frame())
    return named(gain, "gain").assign(questions=gain["questions"]).iloc[0]


def _add_finding(panel: Panel, arms: list[ReportedArm], sweep: pd.DataFrame, name: str, *, is_checked: bool) -> None:
    """At the best strength at which the text holds up. Beyond it, a detector gives even gibberish a language."""
    toward, steered = (
        language_name(sweep["toward"].iloc[0]),
        sweep[(sweep["kind"] == "steering") & (sweep["strength"] != 0)],
    )
    steered = steered.dropna(subset="in_language").sort_values("strength", key=abs)
    if steered.empty:
        return
    usable, broken = steered[steered["fault"] == ""], steered[steered["fault"] != ""]
    ending = (
        "The text holds up at every strength tried."
        if is_checked
        else "There is no unedited thinking to check its fluency against."
    )
    if len(broken):
        ending = (
            f"It breaks down at strength {broken['strength'].iloc[0]:g}, where the text is {broken['fault'].iloc[0]}."
        )
    chart = _chart(sweep, "in_language", f"{toward}, %", small=True)
    if usable.empty:
        text = f"No strength of steering toward {toward} left the thinking fluent and on topic."
        panel.findings.append(f"{name}: {text} {ending}")
        panel.headlines.append(Headline(text, ending, UNCLEAR, chart))
        return
    best = usable.loc[usable["in_language"].idxmax()]
    quality = ", the best at which the text is still fluent and on topic" * is_checked
    finding = (
        f"{name}: at strength {best['strength']:g}{quality}, {with_interval(best, 'in_language', 0, ' %')} of the "
        f"thinking is in {toward}."
    )
    text = (
        f"Pushing the model's states toward {toward} made {number(best['in_language'], 0)} % of its thinking {toward}"
    )
    random = sweep[(sweep["kind"] == "random") & (sweep["strength"] == best["strength"])]
    rivals, weight, verdict = (
        pd.concat([random, sweep[sweep["strength"] == 0]]),
        UNCLEAR,
        "No random direction was run at that strength.",
    )
    if len(rivals):
        rival, words = rivals.iloc[0], "with a random push" if len(random) else "without a push"
        gain = _gain(arms, best, rival)
        is_clear = excludes_zero(gain, "gain", gain["questions"], len(steered))
        weight, verdict = (
            1 + strength(*gain.iloc[:3], is_clear=is_clear),
            f"The gap {chance_words(is_clear)}.",
        )
        text += f", against {number(rival['in_language'], 0)} % {words}"
        finding += (
            f" That minus {'a random direction' if len(random) else 'no steering'} is "
            f"{difference(gain, 'gain', ' points', gain['questions'], len(steered))}."
        )
    panel.findings.append(f"{finding} {ending}")
    panel.headlines.append(
        Headline(
            f"{text}.",
            f"At strength {best['strength']:g}, on {counted(best['traces'], 'trace')}. {verdict} {ending}",
            weight,
            chart,
        )
    )


def steering_section(arms: list[ReportedArm]) -> Panel:
    arms = [arm for arm in arms if arm.requests and not arm.continuation]
    if not any(arm.intervention for arm in arms):
        raise Irrelevant
    table, panel = _measured(arms).assign(fault=""), Panel()
    for (model, start, toward, _, layers, span, _), sweep in table[table["kind"].isin(_CURVES)].groupby(
        _SWEEP, sort=False
    ):
        origin = "free thinking" if start == FREE_SET else language_name(start)
        name = f"From {origin} toward {language_name(toward)} at layer {layers}" + f" of {model}" * (
            table["model"].nunique() > 1
        )
        name += {"prompt": ", on the prompt", "both": ", on the prompt too"}.get(span, "")
        unedited = _unedited(table, sweep)
        sweep = sweep.assign(fault=faults(sweep, unedited))
        table.loc[sweep.index, "fault"] = sweep["fault"]
        if sweep.duplicated(["kind", "strength"]).any():
            panel.cautions.append(f"{name}: some conditions share a strength, and only the first of them is drawn.")
        if "in_language" in sweep:
            _add_finding(panel, arms, sweep, name, is_checked=bool(unedited.get("perplexity", pd.Series()).count()))
        titles = _MEASURES | {"in_language": f"Thinking in {language_name(toward)}, %"}
        drawn = [
            _chart(sweep, measure, title)
            for measure, title in titles.items()
            if measure in sweep and sweep[measure].notna().any()
        ]
        if drawn and sweep["strength"].nunique() > 1:
            caption = f"{name}, beside a random direction of the same norm. 95 % intervals over questions."
            panel.figures.append(Figure(f"steering-{name}", caption, charts.side_by_side(drawn)))
    panel.findings = panel.findings or ["The table gives each condition's measures."]
    if "distinct" in table:
        panel.cautions += failed_sets_cautions(table["condition"][table["distinct"].isna()].unique().tolist())
    if any(arm.stores for arm in arms):
        panel.cautions.append(
            "Activations in this report are those of the unedited model, reading the text that the edited one wrote."
        )
    panel.methods = [
        f"Steered thinking counts as broken if the unedited model's perplexity of it is over {MOST_PERPLEXITY} times "
        "that of "
        f"unedited thinking, if it has {MOST_REPETITION} points more repeated triples of tokens, or if its prompt "
        "raises "
        f"its likelihood by under {LEAST_RELEVANCE} times as much.",
        statistics.BOOTSTRAP,
        statistics.BONFERRONI,
    ]
    columns = {"model": "Model"} if table["model"].nunique() > 1 else {}
    columns |= {"condition": "Condition", "thinking_language": "Begun in", "toward": "Toward"}
    columns |= {name: title for name, title in _MEASURES.items() if name in table} | {"fault": "The text is"}
    caption = (
        "The language is the one steered toward or, without steering, the one that thinking began in. Relevance is how "
        "much likelier its own prompt makes the thinking than another, in nats a token."
    )
    panel.tables.append(Table("steering", caption, table.drop(columns="place"), columns, 1, intervals=["in_language"]))
    return panel
