"""Answers that the embedder cuts or cannot read. The Thai is model-written."""

import pandas as pd
import pytest
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import StaticEmbedding

import lotinterp as lot
from tests.detectors import LID
from tests.report.test_report_contents import section
from tests.tiny import MINILM

SMALL = {"embedder": MINILM, "equivalence": "cosine"}
# MiniLM reads 256 tokens, two of which are its own.
ANSWERS = {
    "en": ["rain " * 253 + "dog", "A violin, with a bow \N{VIOLIN}"],
    "de": ["rain " * 254 + "dog", "rain " * 254 + "tax"],
    "th": ["ฉันชอบกินข้าวผัด", "OK, so: พรุ่งนี้รถไฟจะออกเดินทางแต่เช้า"],
}
TRACES = pd.DataFrame(
    {"prompt": "Say something.", "thinking": "Hm.", "thinking_language": language, "answer": answer}
    for language, answers in ANSWERS.items()
    for answer in answers
)


def assert_counted(table):
    assert table[["cut", "unreadable", "unchecked"]].to_numpy().tolist() == [[0, 0, 0], [2, 0, 0], [0, 2, 0]]
    assert table.loc["th", ["distinct", "similarity"]].isna().all()
    first, second = SentenceTransformer(MINILM).encode(ANSWERS["en"], normalize_embeddings=True)
    assert table.loc[["en", "de"], "similarity"].tolist() == pytest.approx([100 * first @ second, 100], abs=1e-3)


def test_a_table_counts_them_and_scores_no_unreadable_set(capsys):
    assert_counted(lot.diversity(TRACES, samples=2, **SMALL))
    notes = capsys.readouterr().err
    assert "only the start of 2 answers (German: 2)" in notes and "cannot read 2 answers (Thai: 2)" in notes
    thai = lot.diversity(TRACES[-2:], samples=2, **SMALL).loc["th"]
    assert thai[["distinct", "similarity"]].isna().all() and thai["unreadable"] == 2


def scored_run(traces, folder):
    traces.to_csv(folder / "in.csv", index=False)
    lot.import_traces(folder / "in.csv", folder / "run")
    lot.score(folder / "run", detector=LID, mixing=False, **SMALL)
    return folder / "run"


@pytest.mark.slow
def test_a_run_and_its_report_do_the_same(tmp_path, no_figures):
    run = scored_run(TRACES, tmp_path)
    text = section(lot.write_report(run), "diversity")
    assert "only the start of 2 answers (German: 2)" in text and "cannot read 2 answers (Thai: 2)" in text
    assert_counted(pd.read_csv(run / "tables" / "diversity.csv", index_col="set"))
    assert_counted(lot.diversity(run))
    assert_counted(lot.diversity(lot.read_traces(run), samples=2))


def test_a_report_on_unreadable_answers_alone_gives_the_reason_and_no_number(tmp_path, no_figures):
    run = scored_run(TRACES[-2:], tmp_path)
    assert "cannot read 2 answers" in section(lot.write_report(run), "missing")
    assert not (run / "tables" / "diversity.csv").exists()


def test_a_static_embedder_cuts_nothing(tmp_path):
    static = StaticEmbedding(SentenceTransformer(MINILM).tokenizer, embedding_dim=4)
    static.tokenizer.no_truncation()
    SentenceTransformer(modules=[static]).save(str(tmp_path))
    table = lot.diversity(TRACES, samples=2, metrics=["similarity"], embedder=str(tmp_path))
    assert table[["cut", "unreadable"]].to_numpy().tolist() == [[0, 0], [0, 0], [0, 2]]
