"""The top of the page, the files that go into a paper, and `lot.plot`."""

import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from html import unescape

import altair as alt
import pandas as pd
import pytest
import vl_convert
from pypdf import PdfReader

import lotinterp as lot
from lotinterp import charts
from lotinterp.charts.palette import series_colours
from lotinterp.report.drawing import draw, sheets
from lotinterp.report.glossary import TERMS
from lotinterp.report.outlines import with_outlined_labels
from lotinterp.report.wording import extremes
from tests.detectors import LID
from tests.report.test_report_contents import NO_MIXING, section, small_run, summary
from tests.synthetic import save_run, scored_traces

SUBJECTS = ["हिन्दी क्षत्रिय", "中文", "עברית", "Русский & 50%"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    traces = scored_traces(["de", "en", "zh", "he", "hi", "placebo:code"], 8, model="org/Model_1")
    traces["subject"] = traces["question_id"].map(lambda question: SUBJECTS[int(question[1]) % 4])
    folder = save_run(tmp_path_factory.mktemp("paper") / "run", traces)
    lot.write_report(folder)
    return folder


def header(report):
    return " ".join(
        unescape(re.sub("<.*?>", " ", re.search("<header>(.*?)</header>", report.read_text(), re.DOTALL)[1])).split()
    )


def test_the_top_says_what_was_studied_and_gives_five_findings_without_jargon(run):
    report = run / "report.html"
    assert header(report) == (
        "What the language of thinking does to Model_1 Model_1 answered 8 questions such as “Question 0: A or B?”, 3 "
        "times "
        "in each language, in files that were imported. What varied was the language of the thinking that came "
        "before each "
        "answer (German, English, Chinese, Hebrew and Hindi), beside English with unusual openings as controls."
    )
    findings = summary(report)
    assert len(findings) == 5 == re.search('<ol id="summary".*?</ol>', report.read_text(), re.DOTALL)[0].count("<svg")
    assert len(" ".join(findings).split()) < 220
    assert not re.search("Distinct|anchor|floor|centroid|[Pp]lacebo|entropy", " ".join(findings))


def test_each_term_is_explained_once_in_the_first_section_that_uses_it(run):
    page, explained = (run / "report.html").read_text(), []
    for body in re.findall(r"<section .*?</section>", page.partition('<section id="viewer">')[0], re.DOTALL):
        explained += map(unescape, re.findall("<dt>(.*?)</dt>", body))
        findings = " ".join(re.findall('<p class="finding">(.*?)</p>', body))
        assert {term for term, own in TERMS.items() if re.search(own["pattern"], findings)} <= set(explained)
    assert len(explained) == len(set(explained)) > 10


def test_rows_have_names_and_are_ordered_by_value_with_controls_last(run):
    table = pd.read_csv(run / "tables" / "diversity.csv", index_col="set")["distinct"].drop("placebo:code")
    names = {"de": "German", "en": "English", "zh": "Chinese", "he": "Hebrew", "hi": "Hindi"}
    expected = [*table.sort_values(ascending=False, kind="stable").index.map(names), "Placebo: code"]
    assert re.findall(r"^([\w: ]+) & 8 &", (run / "tables" / "diversity.tex").read_text(), re.MULTILINE) == expected
    svg = (run / "figures" / "controls.svg").read_text()
    assert [
        text for text in ET.fromstring(svg).itertext() if text in expected
    ] == expected and "stroke-dasharray" in svg


def test_a_tie_names_every_winner():
    assert (
        extremes(pd.Series({"en": 27.6, "he": 40.12, "mixed": 40.118}), 1)
        == "between 27.6 for English and 40.1 for Hebrew and Mixed languages"
    )


def test_the_methods_claim_only_what_was_done_and_stages_not_run_are_one_line(tmp_path, no_figures):
    traces = (
        scored_traces(["en", "de"])
        .drop(columns=["gold", "thinking_language"])
        .assign(input_language=lambda rows: rows["answer"].str.extract("for (..)"))
    )
    lot.score(run := small_run(tmp_path / "run", traces), detector=str(LID), **NO_MIXING)
    report = lot.write_report(run)
    methods = section(report, "methods")
    assert "generated elsewhere" in methods and "were computed elsewhere, and came with the imported files" in methods
    assert not re.search("Fisher|permutation|jackknife|centroid|lens|ccuracy|Wang", methods)
    assert '<section id="geometry">' not in report.read_text() and "Where each language lies" in section(
        report, "missing"
    )
    assert "asked for" not in section(report, "compliance") and "prompt&#39;s language" in section(report, "compliance")


def test_all_text_of_every_figure_is_seven_points_or_more(run):
    paths = list(run.glob("figures/*.svg"))
    assert {"map-of-layers-0-1-2-3", "distances", "lens", "entropy-by-subject"} <= {path.stem for path in paths}
    for path in paths:
        svg = ET.parse(path).getroot()
        scale = float(svg.get("width").removesuffix("mm")) / 25.4 * 72 / float(svg.get("viewBox").split()[2])
        assert svg.get("width") in ("77mm", "160mm") and float(svg.get("height").removesuffix("mm")) < 210
        assert min(map(float, re.findall(r'font-size="([\d.]+)', path.read_text()))) * scale >= 7, path.name
    assert (run / "paper" / "references.bib").read_bytes().isascii()


@pytest.mark.parametrize("text", ["हिन्दी क्षत्रिय कि", "বাংলা কি বিজ্ঞান", "தமிழ் கொ", '#panic("हिन्दी") $ <&'])
@pytest.mark.slow
def test_labels_in_the_pdf_are_as_wide_as_a_browser_draws_them(text, browser):
    """The converter by itself overlaps Indic letters, which makes such a label a tenth narrower."""
    chart = charts.intervals(pd.DataFrame({"x": [1.0]}, [text]), "x", "x", series_colours([text]))
    (sheet,) = sheets(draw(chart))
    (image,) = ET.fromstring(with_outlined_labels(sheet.svg(""))).iterfind(".//{*}image")
    page = browser.new_page()
    page.set_content(sheet.svg(""))
    width = page.get_by_text(text).evaluate("node => node.getComputedTextLength()")
    page.close()
    assert float(image.get("width")) == pytest.approx(width, rel=0.04) and sheet.pdf().startswith(b"%PDF")


def compiled(folder, engine):
    if not shutil.which(engine):
        pytest.skip(f"{engine} is not on PATH")
    assert f"% {engine} paper/paper.tex" in " ".join((folder / "paper" / "paper.tex").read_text().split())
    latex = [engine, "-interaction=nonstopmode", "-halt-on-error", "paper/paper.tex"]
    for command in (latex, ["bibtex", "paper"], latex, latex):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-3000:]
    log = (folder / "paper.log").read_text(errors="replace")
    assert not re.findall(r"Overfull.*|Missing character.*|Float too large.*|.*undefined.*|.*multiply.*", log)
    return " ".join(page.extract_text() for page in PdfReader(folder / "paper.pdf").pages)


@pytest.mark.slow
def test_every_figure_and_table_compiles_in_two_columns_in_any_script(run, tmp_path):
    text = compiled(shutil.copytree(run, tmp_path / "run"), "lualatex")
    assert "中文" in text and "Русский" in text and "Strötgen" in text
    assert len(re.findall(r"Figure \d+:", text)) == len(list(run.glob("figures/*.pdf")))


@pytest.mark.slow
def test_a_report_in_latin_letters_compiles_with_pdflatex(tmp_path):
    runs = [
        save_run(tmp_path / name, scored_traces(["en", "de", "zh", "he"], 5, model=name, seed=seed))
        for seed, name in enumerate("ab")
    ]
    assert "Xu and Zhang [2026]" in compiled(lot.compare_runs(runs, tmp_path / "both").parent, "pdflatex")


def texts(chart):
    return list(ET.fromstring(vl_convert.vegalite_to_svg(chart.to_dict())).itertext())


def test_plot_gives_the_reports_own_chart(run):
    drawn = texts(lot.plot(lot.geometry(run)))
    assert drawn == list(ET.parse(run / "figures" / "distances.svg").getroot().itertext()) and "Placebo: code" in drawn


@pytest.mark.parametrize(
    ("result", "what", "text"),
    [
        (lot.geometry, "map", "Layer 2"),
        (lot.geometry, "layers", "noise floor"),
        (lot.geometry, "cosines", "Cosine"),
        (lot.diversity, "similarity", "Similarity (lower is more diverse)"),
        (lot.accuracy, None, "Accuracy, %"),
        (lambda run: lot.accuracy(run, ["thinking_language", "difficulty"]), None, "German, 2"),
        (lambda run: lot.outcomes(run, "difficulty"), None, "Hindi"),
        (lot.mixing, None, "Entropy, nats"),
        (lot.mixing_tables, None, "Language of the line"),
        (lot.lens_shares, None, "Devanagari"),
        (lot.lens_intervals, None, "Layer"),
        (lot.text_shares, None, "Share of tokens"),
        (lot.alignment, None, "Alignment"),
        (lot.probe, None, "length alone"),
        (lambda run: lot.probe(run, target="difficulty"), None, "language alone"),
        (lot.check_controls, None, "Placebo: code"),
        (lambda run: lot.correlate(run, "distinct"), None, "Hebrew"),
        (lambda run: lot.correlate_layers(run, "distinct"), None, "Pearson r"),
        (lambda run: lot.compare_models(run, run), None, "CKA"),
        (lambda run: lot.model_differences(run, run), None, "Lines in English, %"),
    ],
)
def test_every_result_has_a_chart(result, what, text, run):
    chart = lot.plot(result(run), what)
    assert isinstance(chart, alt.TopLevelMixin) and text in texts(chart)


def test_a_wrong_result_or_chart_is_named_and_a_run_shows_itself_as_a_table(run):
    with pytest.raises(lot.InputError, match="Did you mean 'cosines'"):
        lot.plot(lot.geometry(run), "cosine")
    with pytest.raises(lot.InputError, match="no chart of this RunView"):
        lot.plot(lot.open_run(run))
    for shown in (lot.open_run(run), lot.geometry(run), lot.correlate(run, "distinct"), lot.check_controls(run)):
        assert "<table" in shown._repr_html_()
