"""The tables of prompt language by thinking language, against a recount. The German is model-written."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cosine

import lotinterp as lot
from tests.detectors import LID
from tests.report.test_report_contents import section

THOUGHTS = {"en": "We should add the numbers. ", "de": "Wir müssen die Zahlen addieren. "}
GRID = ["input_language", "thinking_language"]


def test_each_cell_equals_a_recount(tiny_folder, tmp_path, no_figures):
    rng = np.random.default_rng(0)
    traces = pd.DataFrame(product(["de", "en"], THOUGHTS, range(6)), columns=[*GRID, "question_id"])
    written, right = rng.choice(list(THOUGHTS), len(traces)), rng.random(len(traces)) < 0.5
    traces = traces.assign(
        prompt=traces["input_language"] + "?",
        thinking=[THOUGHTS[language] * rng.integers(1, 4) for language in written],
        answer=np.where(right, "Answer: 7", "Answer: 8"),
        gold=7,
    )
    means = lot.dump(tiny_folder, traces, tmp_path).means().to_numpy()
    lot.score(tmp_path, detector=LID, metrics=[], mixing=False)
    assert "German thinking on English prompts" in section(lot.write_report(tmp_path), "grid")
    grid, distances = (
        pd.read_csv(tmp_path / "tables" / f"{n}.csv", index_col=GRID) for n in ("grid", "grid_distances")
    )
    cells = traces.groupby(GRID).indices
    for (prompt, thinking), rows in cells.items():
        expected = [100 * right[rows], 100 * (written[rows] == thinking), traces["thinking"][rows].str.len()]
        found = grid.loc[(prompt, thinking), ["accuracy", "compliance", "characters"]]
        assert found.tolist() == pytest.approx([values.mean() for values in expected])
        layers = map(cosine, means[rows].mean(axis=0), means[cells[prompt, "en"]].mean(axis=0), strict=True)
        assert distances.loc[(prompt, thinking), "distance"] == pytest.approx(np.mean(list(layers)), abs=1e-5)
