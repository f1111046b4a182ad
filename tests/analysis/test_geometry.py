"""Geometry and lens shares, against the plain formulas and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, cosine
from sklearn.decomposition import PCA

import lotinterp as lot
from tests.synthetic import save_run, scored_traces
from tests.tiny import TEXTS, sample_traces


@pytest.fixture(scope="module")
def store(tiny_folder, tmp_path_factory):
    traces = sample_traces(3).assign(prompt=["A?"] * 12 + ["B?"] * 6)
    traces.loc[11, "thinking_language"] = "iw"
    return lot.dump(tiny_folder, traces, tmp_path_factory.mktemp("geometry"), lens=True)


def by_language(array):
    return np.asarray(array, dtype=np.float64).reshape(3, len(TEXTS), *array.shape[1:])


def test_centroids_cosines_and_distances(store):
    geo, centroids = lot.geometry(store, anchor="English"), by_language(store.means()).mean(0)
    assert geo.centroids.dims == ("language", "layer", "hidden")
    assert geo.distances["language"].to_numpy().tolist() == list(TEXTS)
    np.testing.assert_allclose(geo.centroids, centroids, atol=1e-5)
    for layer in range(3):
        distances = cdist(centroids[:, layer], centroids[:, layer], "cosine")
        np.testing.assert_allclose(geo.cosines.sel(layer=layer), 1 - distances, atol=1e-6)
        np.testing.assert_allclose(geo.distances.sel(layer=layer), distances[0], atol=1e-6)
    np.testing.assert_allclose(geo.summary["distance"], geo.distances.mean("layer"))


def test_token_weighting_and_first_samples(store):
    means, tokens = by_language(store.means())[[0, 2]], by_language(store.traces["tokens"])[[0, 2], :, None, None]
    geo = lot.geometry(store, weighting="token", first_sample=True)
    np.testing.assert_allclose(geo.centroids, (means * tokens).sum(0) / tokens.sum(0), atol=1e-5)


def test_the_noise_floor_is_the_distance_between_halves_of_the_anchor(store):
    means = by_language(store.means())
    floor = lot.geometry(store.select(np.arange(12))).noise_floor
    np.testing.assert_allclose(floor, [cosine(means[0, 0, n], means[1, 0, n]) for n in range(3)], atol=1e-6)
    assert lot.geometry(store.select(np.arange(6))).noise_floor.isnull().all()


def test_the_map_has_the_angles_of_a_pca_and_the_radius_of_the_distance(store):
    geo = lot.geometry(store)
    for layer in range(3):
        centroids = geo.centroids.sel(layer=layer).to_numpy()
        scores = PCA(2).fit_transform(centroids / np.linalg.norm(centroids, axis=1, keepdims=True))
        expected = scores / np.linalg.norm(scores, axis=1, keepdims=True) * geo.distances.to_numpy()[:, [layer]]
        ours = geo.map.sel(layer=layer).to_numpy()
        np.testing.assert_allclose(ours * np.sign((ours * expected).sum(0)), expected, atol=1e-6)


def test_lens_shares_weigh_each_trace_equally(store):
    counts = by_language(store.script_counts())
    np.testing.assert_allclose(lot.lens_shares(store), (counts / counts.sum(-1, keepdims=True)).mean(0))
    assert lot.text_shares(store).sel(language="ru").idxmax("script") == "Cyrillic"


def test_a_wrong_anchor_or_column_is_named(store):
    with pytest.raises(lot.InputError, match="anchor 'fr' is not among"):
        lot.geometry(store, anchor="fr")
    with pytest.raises(lot.InputError, match="Did you mean 'thinking_language'"):
        lot.geometry(store, by="thinking_lang")


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    """`fr` has the anchor's true centroid, `de` another, and one dimension is huge."""
    traces = scored_traces(["en", "fr", "de"], questions=12, samples=2)
    means = np.random.default_rng(0).normal(size=(len(traces), 2, 24)).astype(np.float32)
    means[:, :, 0] += 8
    means[traces["thinking_language"] == "de", :, 1] += 4
    return lot.open_store(save_run(tmp_path_factory.mktemp("noisy") / "run", traces, means=means)), traces, means


def plain_distance(means, languages, language):
    first, second = (means[languages == name].mean(axis=0, dtype=float) for name in ("en", language))
    return np.mean(list(map(cosine, first, second, strict=True)))


def test_the_interval_is_the_plain_jackknifes_and_holds_no_distance_where_there_is_none(noisy):
    store, traces, means = noisy
    summary, languages = lot.geometry(store).summary, traces["thinking_language"]
    others = [traces["question_id"] != question for question in traces["question_id"].unique()]
    pseudo = [
        12 * summary["distance"]["de"] - 11 * plain_distance(means[rest], languages[rest], "de") for rest in others
    ]
    assert summary["distance_unbiased"]["de"] == pytest.approx(np.mean(pseudo), abs=1e-5)
    bounds = summary.loc["de", ["distance_low", "distance_high"]].tolist()
    assert bounds == pytest.approx(list(stats.ttest_1samp(pseudo, 0).confidence_interval()), abs=1e-5)
    assert summary["distance_low"]["fr"] == 0 and summary["distance_unbiased"]["fr"] < summary["distance"]["fr"] / 2


def test_standardised_distances_and_the_share_of_the_largest_dimensions(noisy):
    store, traces, means = noisy
    geo, languages = lot.geometry(store), traces["thinking_language"]
    expected = plain_distance(stats.zscore(means.astype(float)), languages, "de")
    assert geo.summary["standardised_distance"]["de"] == pytest.approx(expected, abs=1e-5)
    squares = np.sort(means[languages == "en"].mean(axis=0) ** 2)
    np.testing.assert_allclose(geo.largest_share, squares[:, -5:].sum(axis=1) / squares.sum(axis=1), atol=1e-5)
