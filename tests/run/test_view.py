"""`lot.open_run`, and every analysis on a run, a view and a path."""

import pandas as pd
import pytest

import lotinterp as lot
from tests.detectors import LID
from tests.tiny import save_tiny_model

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_figures")]


@pytest.fixture(scope="module")
def path(tmp_path_factory, finishing_folder):
    """Two models under two conditions, with settings that are not the defaults."""
    folder = tmp_path_factory.mktemp("two-models")
    pd.DataFrame({"prompt": ["One?", "Two?", "Three?"], "gold": "A"}).to_csv(folder / "prompts.csv", index=False)
    (folder / "study.toml").write_text(
        'prompts = "prompts.csv"\n[conditions]\ncool = {}\nhot = { temperature = 1.5 }\n'
    )
    settings = {
        "model": [finishing_folder, save_tiny_model(folder / "other")],
        "think_in": "en,de,fr,ru,zh",
        "samples": 2,
    }
    settings |= {"sampling": "single,mixed", "max_thinking_tokens": 6, "max_answer_tokens": 6, "lens": True}
    settings |= {"embedder": finishing_folder, "equivalence": "cosine", "include_unfinished": True, "detector": LID}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lotinterp.report.assembly.draw", lambda chart: [])
        return lot.run_study(folder / "study.toml", folder / "run", anchor="de", weighting="token", **settings).parent


def reported(path, name, index):
    table = pd.read_csv(path / "tables" / f"{name}.csv")
    return table.query("model == 'other' and condition == 'hot'").set_index(index)


def test_a_view_gives_the_reports_numbers_under_the_runs_settings(path):
    view = lot.open_run(path).select(model="other", condition="hot")
    pairs = [
        (lot.geometry(view).summary, "distances", "language", "distance"),
        (lot.diversity(view), "diversity", "set", "similarity_gain"),
        (lot.accuracy(view), "accuracy", "language", "validity"),
        (lot.mixing(view), "mixing", "language", "entropy"),
        (lot.correlate(view, "similarity").to_frame(), "correlations", "estimate", "value"),
        (lot.correlate_layers(view, "similarity"), "correlations_by_layer", "layer", "value"),
    ]
    for ours, name, index, column in pairs:
        theirs = reported(path, name, index)
        theirs = theirs.query("metric == 'similarity'") if "metric" in theirs else theirs
        assert ours[column].to_dict() == pytest.approx(theirs[column].to_dict(), nan_ok=True), name
    geo = lot.geometry(view)
    assert geo.anchor == "de" and lot.geometry(lot.open_store(view)).anchor == "en"
    assert lot.geometry(view, weighting="trace").distances.equals(
        lot.geometry(lot.open_store(view), anchor="de").distances
    )
    similarity = lot.diversity(view)["similarity"]
    assert lot.correlate_layers(geo.distances.T, similarity, "de").equals(lot.correlate_layers(view, "similarity"))
    assert lot.steering(view, "ru").description["from"] == "de"


def test_a_view_is_accepted_wherever_a_run_is(path, tmp_path):
    run = lot.open_run(path)
    view = run.select(condition="cool").select(model="other")
    assert len(view.traces) == len(lot.read_traces(view)) == len(lot.joined_table(view)) == len(lot.check_answers(view))
    assert set(lot.open_store(path, "other", "cool").traces["trace_id"]) == set(lot.open_store(view).traces["trace_id"])
    for analysis in (lot.lens_shares, lot.text_shares, lot.lens_intervals):
        assert analysis(view).sizes["language"] == 5
    assert lot.probe(view, folds=3).examples == len(lot.open_store(view))
    assert lot.erasure(view).edits and lot.status(view).complete and lot.recommend(view, 2).anchor == "de"
    assert len(lot.compare_models(view, run.select("finishing", "cool")).languages) == 5
    assert len(pd.read_parquet(lot.export_run(view, tmp_path / "view.parquet"))) == len(view.traces)
    assert len(lot.import_traces(view, tmp_path / "copy")) == len(view.traces)
    page = lot.write_report(view)
    assert page == path / "reports" / "other-cool" / "report.html"
    assert set(pd.read_csv(page.parent / "tables" / "accuracy.csv")["condition"]) == {"cool"}
    assert lot.accuracy(path).index.names == ["model", "condition", "thinking_language"]


def test_an_open_choice_is_named_by_models_and_conditions(path, cli, tmp_path):
    run = lot.open_run(path)
    for analysis in (lot.geometry, lot.diversity):
        with pytest.raises(
            lot.InputError, match=r"select.*model='.*other'" if analysis is lot.diversity else "(?s)select.*model="
        ):
            analysis(path)
    with pytest.raises(lot.InputError, match="condition"):
        lot.geometry(run.select(model="other"))
    with pytest.raises(lot.InputError, match=r"no condition 'hott'\. Did you mean 'hot'"):
        run.select(condition="hott")
    assert cli("export", path, "--model", "other", "--to", tmp_path / "means.npy")[0] == 0


def test_stores_of_imported_traces_are_chosen_by_their_reader_and_settings(
    path, tiny_folder, finishing_folder, tmp_path
):
    traces = lot.open_run(path).select("other", "hot").traces[["prompt", "thinking", "thinking_language"]]
    for model, site in ((tiny_folder, "block"), (tiny_folder, "mlp"), (finishing_folder, "block")):
        lot.dump(model, traces, tmp_path, site=site)
    run = lot.open_run(tmp_path)
    assert lot.open_store(run.select(model="finishing")).manifest.model_layers == 2
    assert lot.open_store(tmp_path, model="tiny", site="mlp").manifest.settings["site"] == "mlp"
    assert lot.geometry(run.select(site="mlp")).distances.sizes["layer"] == 3
