"""Geometry of many traces of Qwen3-8B's shape, beside only reading their files, and the time to start."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from timeit import repeat

os.environ.setdefault("TQDM_DISABLE", "1")

import h5py
import numpy as np
import pandas as pd

import lotinterp as lot
from benchmarks.timing import race
from lotinterp.store.manifest import Manifest
from lotinterp.store.writer import ShardWriter
from lotinterp.traces import as_traces

LAYERS, HIDDEN, LANGUAGES = 36, 4096, "en it ms zh ru de iw bg da no sv es tl oc fr"


def synthetic_store(folder, count):
    labels, numbers = LANGUAGES.split(), np.arange(count)
    traces = pd.DataFrame(
        {"prompt": (numbers // 100).astype(str), "thinking": "x", "thinking_language": np.resize(labels, count)}
    )
    traces = as_traces(traces).assign(
        source_row=numbers, tokens=1000, characters=3000, token_ids=[np.zeros(1000, np.int32)] * count
    )
    shape = {"layers": list(range(LAYERS)), "model_layers": LAYERS, "hidden": HIDDEN}
    Manifest(model="random", model_identity="", settings={}, scripts=[], tokenizer="", **shape).write(folder)
    means = np.random.default_rng(0).random((100, LAYERS, HIDDEN), np.float32)
    with ShardWriter(folder, {}) as writer:
        for start in range(0, count, 100):
            writer.add(traces[start : start + 100], {"means": means[: count - start]})


def read_files(folder):
    for path in folder.glob("*.h5"):
        with h5py.File(path) as shard:
            shard["means"][:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=int, default=10_000)
    count = parser.parse_args().traces
    with tempfile.TemporaryDirectory() as name:
        synthetic_store(folder := Path(name), count)
        rivals = {
            "lotinterp": lambda: lot.geometry(lot.open_store(folder)),
            "reading the files": lambda: read_files(folder),
        }
        race(f"Geometry: {count:,} traces of {LAYERS} x {HIDDEN}", rivals, 3, count, "traces")
    commands = {"lotinterp --help": ["-m", "lotinterp", "--help"], "import lotinterp": ["-c", "import lotinterp"]}
    starts = {
        name: lambda words=words: subprocess.run([sys.executable, *words], capture_output=True, check=True)
        for name, words in commands.items()
    }
    print()
    for name, start in starts.items():
        print(f"{name}: {median(repeat(start, number=1, repeat=5)):.2f} s")


if __name__ == "__main__":
    main()
