"""Joining small files, with a stop at each step and with readers at work."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lotinterp as lot
from lotinterp import compaction
from lotinterp.run import parts
from lotinterp.store import writer
from tests.processes import stored_ids

SETTINGS = {"think_in": "en,de", "samples": 5, "max_thinking_tokens": 6, "max_answer_tokens": 2}


def complete(model, run):
    lot.generate(model, ["Why?", "How?"], run, **SETTINGS)
    return lot.dump(model, run, lens=True, parts=2, batch_tokens=1)


@pytest.fixture(scope="module")
def scattered(tiny_folder, tmp_path_factory):
    run = tmp_path_factory.mktemp("scattered") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compaction, "FEWEST_FILES", 10**6)
        for module in (parts, writer):
            patch.setattr(module, "SAVE_EVERY_SECONDS", 0)
        complete(tiny_folder, run)
    return run


def files(run):
    return [len(list(run.glob(pattern))) for pattern in ("traces/*.parquet", "activations/*/*.h5", "**/.*")]


def assert_same(run, scattered, store=None):
    pd.testing.assert_frame_equal(lot.read_traces(run), lot.read_traces(scattered))
    ours, theirs = store or lot.open_store(run), lot.open_store(scattered)
    for read in (lambda own: own.means(), lambda own: own.part(1).means(), lambda own: own.lens_tokens()):
        np.testing.assert_array_equal(read(ours), read(theirs))
    np.testing.assert_allclose(lot.geometry(ours).distances, lot.geometry(theirs).distances, atol=1e-6)


def test_joined_files_hold_the_same_and_a_store_that_was_open_still_reads(scattered, tiny_folder, tmp_path):
    run = shutil.copytree(scattered, tmp_path / "run")
    opened = lot.open_store(run)
    complete(tiny_folder, run)
    assert files(scattered) == [20, 20, 0] and files(run) == [1, 1, 0]
    assert_same(run, scattered)
    assert_same(run, scattered, opened)


@pytest.mark.parametrize("step", [1, 2, 3, 4, 12, 24, 25, 27, 29, 31, 40, 46])
@pytest.mark.slow
def test_a_stop_before_any_rename_or_deletion_loses_and_doubles_nothing(
    step, scattered, tiny_folder, tmp_path, monkeypatch
):
    run, left = shutil.copytree(scattered, tmp_path / "run"), [step]

    def stopping(action):
        def act(path, *args, **kwargs):
            left[0] -= path.exists()
            if left[0] <= 0:
                raise KeyboardInterrupt
            return action(path, *args, **kwargs)

        return act

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "unlink", stopping(Path.unlink))
        patch.setattr(Path, "replace", stopping(Path.replace))
        complete(tiny_folder, run)
    assert_same(run, scattered)
    complete(tiny_folder, run)
    assert files(run)[:2] == [1, 1] and list(map(len, stored_ids(run))) == [20, 20]


def test_a_reader_misses_nothing_that_is_joined_while_it_reads(scattered, tmp_path, monkeypatch):
    run, read = shutil.copytree(scattered, tmp_path / "run"), parts._read_table

    def interrupted(path):
        monkeypatch.undo()
        parts.compact_parts(run / "traces", "generated-*.parquet", "settings_hash")
        return read(path)

    monkeypatch.setattr(parts, "_read_table", interrupted)
    assert len(lot.read_traces(run)) == 20 and files(run)[0] == 1
