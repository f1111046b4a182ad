"""Whether "the language of thinking changes the answers' diversity" survives the rival explanations."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lotinterp.analysis.bootstrap import FEWEST_QUESTIONS, interval, mean_intervals, named, resampled_sums, trace_means
from lotinterp.analysis.compliance import complies
from lotinterp.analysis.correlation import LEVEL, Estimate, correlate
from lotinterp.analysis.distance_outcomes import COVARIATES
from lotinterp.analysis.diversity import METRICS, compared_questions, expected_distinct
from lotinterp.analysis.geometry import Geometry
from lotinterp.analysis.results import Absent, ArmResults, StoreResults
from lotinterp.analysis.table_result import TableResult
from lotinterp.control_groups import PLACEBO, TEMPERATURE, control_kind, is_control
from lotinterp.languages import english_name, meaning
from lotinterp.run.reading import RunLike, open_run
from lotinterp.sets import MIXED_SET
from lotinterp.traces import text_column

SURVIVES, EXPLAINED, UNDECIDED = "survives", "explained away", "not ruled out"
NOT_TESTED, NO_EFFECT = "not tested", "no effect to explain"
GAIN, CORRELATION = "gain", "correlation"
# For each control: the result that it is about, and the rival explanation.
RIVALS = {
    "placebos": (GAIN, "any unusual start to the thinking does the same"),
    "temperature": (GAIN, "it is only added randomness"),
    "compliant_answers": (GAIN, "the answers differ in language and not in content"),
    "same_text": (CORRELATION, "distance only reflects what was said"),
    "standardised": (CORRELATION, "a few huge dimensions decide the distance"),
    "length": (CORRELATION, "the length of the thinking accounts for it"),
}
# A detector cannot be trusted on an answer of fewer bytes.
_SHORTEST_JUDGED = 24


class Effect(NamedTuple):
    value: float
    low: float
    high: float
    is_shown: bool

    @classmethod
    def of(cls, value: float, low: float, high: float, questions: int) -> Effect:
        return cls(value, low, high, bool((low > 0 or high < 0) and questions >= FEWEST_QUESTIONS))

    @classmethod
    def of_correlation(cls, r: Estimate) -> Effect:
        if r.reason:
            raise Absent(f"{r.reason[0].upper()}{r.reason[1:]}.")
        return cls(r.value, r.low, r.high, r.p < LEVEL)


# The result as it stands, what is left of it under a control, and a remark on how that was measured.
Test = tuple[Effect, Effect, str]


@dataclass(frozen=True, eq=False, repr=False)
class ControlResults(TableResult):
    metric: str
    anchor: str
    # The other languages' mean of the metric less the anchor's, paired over so many questions.
    gain: Effect
    questions: int
    # For each control: the `result` that it is about, the `rival`, the `verdict`, the result's size `before`, its size
    # `after` the control with an interval, and a `remark`.
    table: pd.DataFrame
    # For each set, the metric and the `token_entropy` of its traces, with intervals.
    sets: pd.DataFrame

    def shown(self) -> tuple[str, pd.DataFrame]:
        gain = "{:+.1f} (95 % interval {:+.1f} to {:+.1f})".format(*self.gain)
        heading = (
            f"{METRICS[self.metric].name} of the other languages minus that of {english_name(self.anchor)}: {gain}"
        )
        return heading, self.table[["verdict", "before", "after", "after_low", "after_high"]]


def check_controls(run: RunLike) -> ControlResults:
    """Test the effect of the thinking language on diversity against each rival explanation, as the report does.

    A verdict is `survives`, `explained away`, `not ruled out`, `not tested` or `no effect to explain`.

    Args:
        run: A run with several thinking languages, or a view of one model and condition.
    """
    arm, geo = ArmResults(open_run(run)), None
    with suppress(Absent):
        geo = StoreResults(arm, arm.view.store()).geometry if arm.view.stores else None
    return control_results(arm, geo)


def control_results(arm: ArmResults, geo: Geometry | None) -> ControlResults:
    metric, anchor = arm.main_metric, arm.baseline
    values = compared_questions(arm.question_scores[metric], arm.analysis.questions)
    if anchor not in values or not (others := _other_languages(values, anchor)):
        raise Absent("The controls need the diversity of the anchor and of another thinking language.")
    assert anchor
    gain, questions = mean_gain(values, others, anchor)
    tests: dict[str, Callable[[], Test]] = {
        "placebos": lambda: against_placebos(values, anchor),
        "temperature": lambda: against_temperature(values, _entropies(arm), anchor),
        "compliant_answers": lambda: _among_compliant_answers(arm, others, anchor),
        **{name: partial(_correlation_given, name, arm, geo) for name in ("same_text", "standardised", "length")},
    }
    rows = {}
    for name, test in tests.items():
        row: dict[str, Any] = dict(zip(("result", "rival"), RIVALS[name], strict=True))
        try:
            before, after, remark = test()
            row |= {"verdict": verdict(before, after), "before": before.value, "remark": remark}
            rows[name] = row | {"after": after.value, "after_low": after.low, "after_high": after.high}
        except Absent as reason:
            rows[name] = row | {"verdict": NOT_TESTED, "remark": str(reason)}
    columns = ["result", "rival", "verdict", "before", "after", "after_low", "after_high", "remark"]
    table = pd.DataFrame.from_dict(rows, "index").reindex(columns=columns).rename_axis("control")
    sets = arm.diversity.filter(regex=f"^({metric}|quality)(_low|_high)?$")
    if "token_entropy" in (traces := arm.traces):
        entropy = trace_means(traces["token_entropy"], traces["thinking_language"], traces["question_id"])
        sets = sets.join(named(entropy, "token_entropy"))
    return ControlResults(metric, anchor, gain, questions, table, sets)


def verdict(before: Effect, after: Effect) -> str:
    """It survives if a clear quarter is left. It is explained away if at most half is left, and clearly not all."""
    if not before.is_shown:
        return NO_EFFECT
    left, most = after.value / before.value, max(after.low / before.value, after.high / before.value)
    if after.is_shown and left > 0.25:
        return SURVIVES
    return EXPLAINED if left <= 0.5 and most < 1 else UNDECIDED


def _other_languages(values: pd.DataFrame, anchor: Any) -> list[Any]:
    return [name for name in values if name not in (anchor, MIXED_SET) and not is_control(name)]


def mean_gain(values: pd.DataFrame, others: list[Any], versus: Any) -> tuple[Effect, int]:
    """The mean of some columns less another column, paired by question, and the number of questions."""
    gains = values[others].sub(values[versus], axis="index")
    row = mean_intervals(gains.sum(axis="columns").to_frame(), gains.count(axis="columns").to_frame()).iloc[0]
    return Effect.of(*row[["value", "low", "high", "questions"]]), int(row["questions"])


def against_placebos(values: pd.DataFrame, anchor: Any) -> Test:
    """The languages must beat every placebo, so trying several needs no correction."""
    others = _other_languages(values, anchor)
    left = {name: mean_gain(values, others, name)[0] for name in values if control_kind(name) == PLACEBO}
    if not (left := {name: own for name, own in left.items() if not np.isnan(own.low)}):
        raise Absent("The run has no scored placebos: see the setting placebos.")
    before = mean_gain(values, others, anchor)[0]
    sign = np.sign(before.value)
    nearest = min(left, key=lambda name: sign * left[name].value)
    after = left[nearest]._replace(is_shown=all(own.is_shown for own in left.values()))
    return before, after, f"Against the strongest of {len(left)} placebos ({nearest.rpartition(':')[2]})."


def _entropies(arm: ArmResults) -> pd.DataFrame:
    if "token_entropy" not in arm.traces or arm.intervention:
        return pd.DataFrame()
    return arm.traces.pivot_table("token_entropy", "question_id", "thinking_language")


def against_temperature(values: pd.DataFrame, entropies: pd.DataFrame, anchor: Any) -> Test:
    """English is read off its curve of diversity against entropy per token, at each language's own entropy."""
    english = [anchor, *(name for name in values if control_kind(name) == TEMPERATURE and name in entropies)]
    if len(english) < 2 or anchor not in entropies or meaning(anchor) != "en":
        raise Absent("The anchor was not sampled at other temperatures: see the setting control_temperatures.")
    # English that is too hot to finish its traces has few questions, and would cost the others theirs.
    english = [name for name in english if 2 * values[name].count() >= values[anchor].count()]
    everyone = [name for name in _other_languages(values, anchor) if name in entropies]
    others = [name for name in everyone if entropies[name].mean() <= entropies[english].mean().max()]
    if 2 * len(others) < len(everyone) or not others:
        raise Absent(
            "Most languages have more entropy per token than English at any temperature tried. Add a higher one."
        )
    names, values = [*english, *others], values.dropna(subset=english)
    both = np.hstack([values[names].to_numpy(np.float64), entropies.reindex(values.index)[names].to_numpy(np.float64)])
    totals = np.hstack([np.nan_to_num(both), np.isfinite(both)])
    with np.errstate(invalid="ignore"):
        means = np.divide(*np.hsplit(np.vstack([totals.sum(axis=0), resampled_sums(totals)]), 2))

    def left(scores: Any, entropy: Any) -> float:
        order = np.argsort(entropy[: len(english)])
        return float(
            np.mean(scores[len(english) :] - np.interp(entropy[len(english) :], entropy[order], scores[order]))
        )

    value, *resampled = (left(*np.split(row, 2)) for row in means)
    beyond = ", ".join(english_name(name) for name in everyone if name not in others)
    remark = "Against English at each language's entropy per token." + f" Too random to match: {beyond}." * bool(beyond)
    return (
        mean_gain(values, others, anchor)[0],
        Effect.of(value, *interval(np.array(resampled), len(values)), len(values)),
        remark,
    )


def _among_compliant_answers(arm: ArmResults, others: list[Any], anchor: Any) -> Test:
    if not arm.analysis.compliant_answers:
        raise Absent("The setting compliant_answers is off.")
    scored = arm.scored_members
    if (members := scored.get("expected_distinct", scored.get("distinct"))) is None or arm.compliance is None:
        raise Absent("It needs Distinct, and the language of each answer.")
    traces = arm.traces.set_index("trace_id")
    asked, known = text_column(traces, "answer_language"), arm.scorers["languages"].languages or []
    if (verdicts := complies(asked, traces["answer_detected"], traces["answer"], known)).isna().all():
        raise Absent("The run does not record that the answers were asked for in one language.")
    strays = (verdicts == 0) & (traces["answer"].str.encode("utf-8").str.len() >= _SHORTEST_JUDGED)
    members = members[members["set"].isin([anchor, *others])]
    is_stray, size = members["trace_id"].map(strays).astype(bool), arm.sets.subset_size
    kept = expected_distinct(members[~is_stray], size).reindex(columns=[anchor, *others])
    after, questions = mean_gain(kept, others, anchor)
    if questions < 2:
        raise Absent(f"Too few questions have {size} answers in the language asked for.")
    before = mean_gain(expected_distinct(members, size), others, anchor)[0]
    return before, after, f"Expected Distinct of {size} answers, without the {is_stray.sum():,} in another language."


def _correlation_given(control: str, arm: ArmResults, geo: Geometry | None) -> Test:
    if geo is None:
        raise Absent("No activations have been captured.")
    summary, outcome = geo.summary, arm.diversity[arm.main_metric]
    if control == "length":
        result = correlate(summary["distance"], outcome, geo.anchor, summary[list(COVARIATES)])
        before, after = (Effect.of_correlation(r or Estimate()) for r in (result.pearson, result.partial))
        return before, after, "With tokens per trace and per character held fixed."
    if control == "standardised" and not arm.analysis.standardise:
        raise Absent("The setting standardise is off.")
    if (distances := summary.get(f"{control}_distance")) is None:
        raise Absent("No parallel text was captured: see the setting same_text.")
    after = Effect.of_correlation(correlate(distances, outcome, geo.anchor).pearson)
    before = Effect.of_correlation(correlate(summary["distance"].where(distances.notna()), outcome, geo.anchor).pearson)
    how = "on the same text in every language" if control == "same_text" else "after standardising each dimension"
    return before, after, f"With distances {how}."
