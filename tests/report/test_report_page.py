"""The report's page in Chromium: from a file with the network off, and from a local server."""

import re
import threading
import xml.etree.ElementTree as ET
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import lotinterp as lot
from lotinterp.sets import answer_chains
from tests.synthetic import LINES, save_example, save_run, scored_traces

pytestmark = pytest.mark.slow

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)> \u2028 $x_{1}$ & 50% (a+b)*"
NAMES = ["English", "German", "Chinese", "Hebrew", "Hindi"]
HOSTILE_LABEL = "=<i>{x}_&%#</script>"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    traces = scored_traces(["en", "de", "zh", "he", "hi", HOSTILE_LABEL])
    traces.loc[traces["question_id"] == "q1", "prompt"] = HOSTILE
    traces.loc[0, "thinking"] += HOSTILE
    traces.loc[1, ["thinking", "true_lines"]] = (
        "\n".join([LINES["en"]] * 60 + [LINES["zh"]] * 60 + [r"\boxed{C}"]),
        "en " * 60 + "zh " * 60 + "sv",
    )
    traces.loc[2, "answer"], traces["thinking_prefix"] = (
        "L’e\u0301te\u0301\u00a0ＡＢＣ. The answer is A.",
        "Okay, the user asks",
    )
    traces.loc[2, ["distinct_chain", "similarity_chain"]] = answer_chains(traces["answer"][:3], range(3))[2]
    run = save_run(tmp_path_factory.mktemp("page") / "run", traces, title=HOSTILE)
    save_example(run, lot.read_traces(run)["trace_id"][0], ["Let", " me", "</script>"], [0, 1, 3])
    save_example(run, "set-aside", ["Gone"], [0])
    lot.write_report(run)
    return run


@pytest.fixture(scope="module")
def traces(run):
    return lot.read_traces(run).set_index("trace_id")


@pytest.fixture
def page(browser, run):
    """Every test also finds no error and no request."""
    page, address, events = browser.new_page(offline=True), (run / "report.html").as_uri(), []
    page.on("request", lambda request: events.append(request.url))
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.goto(address)
    yield page
    page.close()
    assert {event.partition("#")[0] for event in events} == {address}


def each(page, selector, expression):
    return page.eval_on_selector_all(selector, f"nodes => nodes.map(node => {expression})")


def listed(page):
    """The traces on all the viewer's pages."""
    ids = each(page, ".trace", "node.dataset.id")
    while page.get_attribute("#next", "aria-disabled") == "false":
        page.press("#next", "Enter")
        ids += each(page, ".trace", "node.dataset.id")
    return sorted(ids)


def test_filters_and_search_select_what_pandas_selects(page, traces):
    page.select_option("[data-filter=language]", "zh")
    chosen = traces[traces["thinking_language"] == "zh"]
    assert listed(page) == sorted(chosen.index)
    page.select_option("[data-filter=verdict]", "wrong")
    chosen = chosen[chosen["answer"].str.endswith("B.")]
    assert listed(page) == sorted(chosen.index)
    page.select_option("[data-filter=question_id]", question := chosen["question_id"].iloc[0])
    assert listed(page) == sorted(chosen.index[chosen["question_id"] == question])
    for name in ("language", "verdict", "question_id"):
        page.select_option(f"[data-filter={name}]", "")
    page.fill("#search", "ÜBERLEGEN")
    assert listed(page) == sorted(traces.index[traces["thinking"].str.contains("Überlegen")])
    assert page.evaluate("[...CSS.highlights.get('found')].map(String)")[0] == "Überlegen"
    page.fill("#search", "Let.me")
    assert page.inner_text("#matches") == "No trace matches."


def test_the_slider_shows_each_layers_map_by_keyboard(page, run):
    distances = lot.geometry(lot.open_store(run)).distances.to_pandas()
    for key, layer in (("Home", 0), ("ArrowRight", 1), ("End", 3)):
        page.press(".slider input", key)
        assert page.inner_text(".slider output").startswith(f"Layer {layer},")
        radii = each(page, ".slider circle[cx]", "Math.hypot(node.cx.baseVal.value, node.cy.baseVal.value)")
        outer = max(each(page, ".slider circle:not([cx])", "node.r.baseVal.value"))
        np.testing.assert_allclose(np.array(radii) / outer, distances[layer] / distances[layer].max(), atol=1e-3)
        assert each(page, ".slider text", "node.textContent") == [*NAMES, HOSTILE_LABEL]
        assert page.get_attribute(".this-layer", "download") == f"map-layer-{layer}.svg"
    with page.expect_download() as download:
        page.click(".this-layer")
    assert {"Hebrew", page.inner_text(".slider output")} <= set(ET.parse(download.value.path()).getroot().itertext())


def test_thinking_takes_the_colours_of_the_figures_and_its_own_direction(page, traces):
    page.select_option("[data-filter=language]", "he")
    ids = each(page, ".trace", "node.dataset.id")
    lines = each(page, "[data-language]", "[node.dataset.language, node.textContent, node.matches(':dir(rtl)')]")
    assert [code for code, *_ in lines] == " ".join(traces["true_lines"][ids]).split()
    assert all(LINES[code] in text for code, text, _ in lines)
    assert all(rtl == (code == "he") for code, text, rtl in lines if not text.startswith("Okay"))
    colour = each(page, "[data-language=he]", "node.style.getPropertyValue('--colour')")[0]
    for section in ("geometry", "diversity", "mixing", "accuracy"):
        assert page.locator(f"#{section} [fill='{colour}']").count()
    page.select_option("#colouring", "script")
    runs = each(page, "[data-script]", "[node.dataset.script, node.textContent]")
    assert runs == [
        ["Hebrew" if code == "he" else "Latin", text.removeprefix("Okay, the user asks ")] for code, text, _ in lines
    ]


def test_answers_stand_in_their_classes(page, traces):
    page.select_option("#compared-question", "q2")
    for language, own in traces[traces["question_id"] == "q2"].groupby("thinking_language"):
        shown = each(page, f".set[data-set='{language}'] .group", "[...node.children].slice(1).map(n => n.textContent)")
        assert shown == own.groupby("equivalence_class")["answer"].agg(list).tolist()


def test_the_lens_reads_out_the_cell_under_the_pointer_or_the_keys(page):
    assert page.locator("#lens-trace option").count() == 1
    page.hover("#lens-grid tbody tr:nth-child(2) td:last-child")
    assert page.inner_text("#lens-reading") == "Layer 1, at token 3 </script>: the top token is 1:2 (Han)"
    page.mouse.move(0, 0)
    for key in ("ArrowUp", "ArrowUp", "ArrowLeft"):
        page.press("#lens-grid", key)
    assert page.inner_text("#lens-reading") == "Layer 3, at token 2 ␣me: the top token is 3:1 (Latin)"


def test_hostile_text_stays_text_in_the_page_and_its_files(page, run, traces):
    assert page.text_content("h1") == HOSTILE
    page.fill("#search", "(a+b)*")
    assert page.inner_text("#matches").endswith(f"of {(traces['prompt'] == HOSTILE).sum() + 1} traces")
    assert HOSTILE in page.text_content(".trace .thinking")
    assert page.locator(".trace .prompt").last.text_content() == HOSTILE
    assert page.locator("img, main i:not(.references i)").count() == 0
    assert HOSTILE_LABEL in page.locator("#diversity svg text").all_text_contents()
    assert pd.read_csv(run / "tables" / "distances.csv")["language"].iloc[-1] == f"'{HOSTILE_LABEL}"
    escaped = r"=\textless{}i\textgreater{}\{x\}\_\&\%\#\textless{}/script\textgreater{} & "
    assert f"\n{escaped}" in (run / "tables" / "distances.tex").read_text()


def test_the_page_suits_a_phone_the_dark_and_paper(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"
    page.set_viewport_size({"width": 680, "height": 700})
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert (page.is_visible(".slider"), page.is_visible(".stepped > .chart")) == (False, True)
    assert max(each(page, "svg, table", "node.getBoundingClientRect().right")) <= 680


def test_no_label_of_a_figure_overlaps_another_or_is_cut_off(page):
    faults = page.evaluate("""() => [...document.querySelectorAll('svg')].flatMap(svg => {
        const frame = svg.getBoundingClientRect();
        const boxes = [...svg.querySelectorAll('text:not([opacity="0"])')]
            .map(text => [text.textContent, text.getBoundingClientRect()]).filter(([, box]) => box.width);
        const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
        return boxes.filter(([, a], n) => a.left < frame.left || a.right > frame.right || a.top < frame.top
            || a.bottom > frame.bottom || boxes.slice(0, n).some(([, b]) => meet(a, b))).map(([text]) => text);
    })""")
    assert faults == []


@pytest.fixture(params=["file", "server"])
def address(request, run):
    if request.param == "file":
        yield (run / "report.html").as_uri()
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=run)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/report.html"
        server.shutdown()


def shown(page):
    """Every control's value, and all that depends on one."""
    controls = each(page, "select, input", "node.type === 'checkbox' ? node.checked : node.value")
    return controls, each(page, ".trace, .set, .slider output, #lens-reading, #matches", "node.textContent")


def test_every_choice_has_an_address_that_survives_reload_and_back(browser, address):
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(address)
    steps = [
        lambda: page.select_option("[data-filter=language]", "zh"),
        lambda: page.click("#next"),
        lambda: page.press(".slider input", "Home"),
        lambda: page.type("#search", "question 2"),
        lambda: page.click(".trace header a"),
        lambda: page.select_option("#compared-question", "q3"),
        lambda: page.uncheck("#columns input[value=German]"),
        lambda: page.press("#lens-grid", "ArrowRight"),
    ]
    history = [(page.url, shown(page))]
    for step in steps:
        step()
        page.mouse.move(0, 0)
        history.append((page.url, shown(page)))
        assert history[-1][1] != history[-2][1]
    page.click("nav a[href='#diversity']")
    page.reload()
    assert shown(page) == history[-1][1]
    for url, state in reversed(history):
        page.go_back()
        assert (page.url, shown(page)) == (url, state)
    other = browser.new_page()
    other.goto(history[5][0])
    assert shown(other) == history[5][1] and other.locator(".trace").count() == 1
    assert abs(other.locator("#viewer").bounding_box()["y"]) < 100
    assert not errors


@pytest.mark.parametrize("words", ["l'été abc", "L’ÉTÉ\u202fABC"])
def test_search_ignores_unicode_forms_quotes_and_kinds_of_space(words, page, traces):
    page.fill("#search", words)
    assert listed(page) == [traces.index[2]]
    assert page.evaluate("[...CSS.highlights.get('found')].map(String)") == ["L’e\u0301te\u0301\u00a0ＡＢＣ"]


def test_search_finds_an_id_and_text_that_starts_in_the_prefix(page, traces):
    page.fill("#search", traces.index[7])
    assert listed(page) == [traces.index[7]]
    page.fill("#search", "user asks überlegen")
    assert listed(page) == sorted(traces.index[traces["thinking"].str.startswith("Überlegen")])
    assert page.evaluate("String([...CSS.highlights.get('found')][0])") == "user asks Überlegen"


def test_a_long_trace_jumps_to_its_switch_and_a_formula_has_no_language(page, traces):
    page.fill("#search", traces.index[1])
    assert each(page, ".switches .map span", "node.title") == ["English", "Chinese"]
    page.click(".switches button")
    box, line = (page.locator(selector).bounding_box() for selector in (".text.thinking", ".reached"))
    assert page.text_content(".reached") == LINES["zh"] and box["y"] <= line["y"] < box["y"] + 60
    assert each(page, ".line:last-child", "[node.textContent, node.dataset.language]") == [[r"\boxed{C}", None]]
    page.click(".trace header a")
    assert page.locator(".text.thinking").bounding_box()["height"] > 2000


def test_a_column_of_answers_gives_its_distinct_and_whether_it_counts(page, traces):
    page.select_option("#compared-question", "q2")
    classes = traces.query("question_id == 'q2' and thinking_language == 'he'")["equivalence_class"].nunique()
    heading = page.inner_text(".set[data-set=he] small")
    assert heading.startswith(f"Distinct {100 * classes / 3:.1f}:") and heading.endswith("Counts in the mean.")


def test_the_arrow_keys_of_the_lens_are_not_undone_by_a_resting_pointer(page):
    page.hover("#lens-grid tbody tr:nth-child(2) td:last-child")
    page.evaluate("() => addEventListener('pointermove', (event) => window.last = event)")
    page.hover("#lens-grid tbody tr:nth-child(2) td:nth-child(2)")
    page.press("#lens-grid", "ArrowUp")
    reading = page.inner_text("#lens-reading")
    page.evaluate(
        "document.querySelector('#lens-grid td').nextSibling.dispatchEvent(new PointerEvent('pointermove', "
        "window.last))"
    )
    assert page.inner_text("#lens-reading") == reading and reading.startswith("Layer 3, at token 1")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_on_a_phone_rows_keep_their_names_legends_are_on_screen_and_swatches_show(scheme, browser, address):
    page = browser.new_page(viewport={"width": 360, "height": 700}, color_scheme=scheme)
    page.goto(address)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.evaluate("document.querySelectorAll('.table .scroll').forEach(box => box.scrollLeft = 9999)")
    assert min(each(page, ".table tr > :first-child", "node.getBoundingClientRect().left")) >= 0
    assert max(each(page, "#lens .role-legend, #summary svg, #lens-key", "node.getBoundingClientRect().right")) <= 360
    differences = page.evaluate("""() => {
        const canvas = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
        const channels = (colour) =>
            (canvas.fillStyle = colour, canvas.fillRect(0, 0, 1, 1), [...canvas.getImageData(0, 0, 1, 1).data]);
        const paper = channels(getComputedStyle(document.body).backgroundColor);
        return [...document.querySelectorAll('.swatch')].map(node =>
            Math.max(...channels(getComputedStyle(node, '::before').backgroundColor)
                .map((value, n) => Math.abs(value - paper[n]))));
    }""")
    assert min(differences) >= 30


def test_every_script_is_drawn_with_a_font_that_has_it(page):
    session = page.context.new_cdp_session(page)
    session.send("DOM.enable")
    session.send("CSS.enable")
    for language, family in {"zh": "CJK", "he": "Hebrew|DejaVu|Liberation", "hi": "Devanagari"}.items():
        page.select_option("[data-filter=language]", language)
        root = session.send("DOM.getDocument")["root"]["nodeId"]
        node = session.send("DOM.querySelector", {"nodeId": root, "selector": f".line[data-language={language}]"})
        fonts = session.send("CSS.getPlatformFontsForNode", node)["fonts"]
        assert any(re.search(family, font["familyName"]) for font in fonts), fonts
