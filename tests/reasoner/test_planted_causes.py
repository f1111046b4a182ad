"""The controls tell the planted causes of diversity apart, and continuation finds the planted point of the choice."""

import numpy as np
import pandas as pd
import pytest
from transformers import AutoTokenizer

import lotinterp as lot
from tests.reasoner import REASONER
from tests.reasoner.corpus import CHOOSES_AFTER, LANGUAGES, variant_questions
from tests.report.test_report_contents import section, summary
from tests.tiny import MINILM

pytestmark = pytest.mark.slow
SCORERS = {"embedder": MINILM, "equivalence": "cosine", "threshold": 0.95}


@pytest.mark.parametrize(
    ("variant", "verdicts", "words"),
    [
        (
            "language",
            {"placebos": "survives", "temperature": "survives"},
            "Survives the controls for any unusual opening, added randomness",
        ),
        ("prefix", {"placebos": "explained away"}, "Explained away by any unusual opening"),
        (
            "temperature",
            {"temperature": "explained away", "placebos": "survives"},
            "Explained away by added randomness",
        ),
    ],
)
def test_the_controls_name_the_planted_cause(variant, verdicts, words, tmp_path, no_figures):
    prompts, languages = list(variant_questions(variant)), ["en", "de", "es", "zh", "ru", "bg"]
    report = lot.run_study(
        "distance-diversity",
        tmp_path,
        model=REASONER,
        prompts=prompts,
        think_in=languages,
        samples=8,
        check=False,
        **SCORERS,
    )
    found = lot.check_controls(tmp_path)
    assert found.gain.low > 0 and found.table["verdict"][list(verdicts)].to_dict() == verdicts, repr(found)
    # Five languages are too few for a partial correlation.
    assert found.table.index[found.table["verdict"] == "not tested"].tolist() == ["length"]
    assert (
        summary(report)[0].startswith("Thinking in other languages gave more varied answers")
        and words in summary(report)[0]
    )


def test_continuation_finds_the_planted_point_at_which_the_answer_is_settled(tmp_path, no_figures):
    languages, tokenizer = ["en", "de", "es", "zh", "ru"], AutoTokenizer.from_pretrained(REASONER)
    settings = {
        "prompts": list(variant_questions("settling")),
        "input_languages": [],
        "think_in": languages,
        "answer_prefix": "",
    }
    report = lot.run_study("answer-settling", tmp_path, model=REASONER, **settings)
    found = lot.settling(tmp_path).summary
    for code in languages:
        lead = len(tokenizer.encode(LANGUAGES[code].about_choice + LANGUAGES[code].choose))
        # The option follows the lead and a part of the count. The rest, a full stop and a newline come after it.
        planted = 10 * np.ceil(10 * (lead + CHOOSES_AFTER[code] + 1) / (lead + 1 + 12 + 2))
        # One guess in ten is right, and then seems to be settled a cut earlier.
        assert planted - 5 <= found["settled_at"][code] <= planted + 1, (code, planted, found)
    # German and Russian are planted at the same cut, so either can be the earliest.
    earliest = {"de": "German", "ru": "Russian"}[found["settled_at"].idxmin()]
    assert f"for {earliest}" in section(report, "settling")


def test_resampling_finds_that_diversity_arises_at_the_choice(tmp_path, no_figures):
    prompts = list(variant_questions("settling"))[:8]
    lot.run_study(
        "diversity-origin",
        tmp_path,
        model=REASONER,
        prompts=prompts,
        think_in="de",
        max_thinking_tokens=40,
        max_answer_tokens=6,
        **SCORERS,
    )
    table = pd.read_csv(tmp_path / "tables" / "continuations.csv").query("name == 'resampled'").set_index("cut_at")
    # German chooses among ten options after two fifths of its thinking.
    assert table["distinct"].to_dict() == pytest.approx({0: 65, 25: 65, 50: 10, 75: 10}, abs=9)
