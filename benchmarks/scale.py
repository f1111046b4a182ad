"""How the steps that run no model grow, from a paper's 22,500 traces of 1,000 tokens to ten times as many.

The traces are canned, the store has 3 layers of 32, and the scores are made up. All else is the product.
"""

import argparse
import os
import resource
import tempfile
import time
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("TQDM_DISABLE", "1")

import numpy as np
import pandas as pd

import lotinterp as lot
from benchmarks.geometry import LANGUAGES
from lotinterp.generation.engines.auto import AutoEngine
from lotinterp.run.parts import PartWriter
from lotinterp.scoring.detector import LinguaDetector
from lotinterp.scoring.set_scorer import SetScorer
from lotinterp.store.inputs import input_hashes
from lotinterp.store.writer import ShardWriter
from tests.tiny import save_tiny_model

# What five seconds leave, at 5,000 tokens a second.
TRACES_IN_A_FILE = 25
SKIPPABLE = ("probe", "report", "export", "merge", "import", "dump again")
RANDOM = np.random.default_rng(0)


def canned_traces(dialogues, tick):
    for dialogue in dialogues:
        try:
            next(dialogue)
        except StopIteration as finished:
            yield finished.value


def canned_dialogue(self, prompt, control, seed, sampling):
    yield from ()
    texts = {"thinking": f"Thought number {seed}.\n" * 90, "answer": f"Answer {seed}. " * 20}
    ids = np.random.default_rng(seed).integers(10, 400, 1000, np.int32)
    return texts | {"finish": "stop", "token_ids": ids, "thinking_start": 50, "thinking_end": 850}


class MadeUpEmbedder:
    def coverage(self, answers):
        return [(False, 0.0)] * len(answers)

    def __call__(self, sets):
        return [RANDOM.uniform(0.5, 0.9, (len(answers),) * 2) for answers in sets]


def add_store(model, run, size):
    """One shard of very many is really captured, and the rest is made up."""
    store = lot.dump(model, run, shard="0/100000")
    traces = lot.open_run(run).unscored_traces
    traces = traces.assign(input_hash=input_hashes(traces))
    rows = traces.assign(source_row=traces.index, tokens=800, span_start=50, span_end=850, characters=3000, cut=False)
    for start in range(0, len(rows), size):
        with ShardWriter(store.path, {}) as writer:
            part = rows[start : start + size]
            writer.add(part, {"means": RANDOM.random((len(part), 3, 32), np.float32)})


def steps(folder, model, questions, joined):
    """With `joined`, the same traces are written as a few large files from the start."""
    run, prompts = folder / "run", [f"Question {number}?" for number in range(questions)]
    size = 25_000 if joined else TRACES_IN_A_FILE

    def add_in_parts(self, rows):
        self._rows += rows
        if len(self._rows) >= size:
            self.save()

    def generate():
        with patch.object(PartWriter, "add", add_in_parts):
            lot.generate(model, prompts, run, think_in=LANGUAGES.split(), samples=15, sampling="single,mixed")

    def score():
        with patch.object(LinguaDetector, "languages", lambda _, texts: ["en"] * len(texts)):
            lot.score(run, equivalence="cosine", embedder=model)

    yield "generate, without the model", generate
    yield "generate again", generate
    yield "score, without the models", score
    yield "score again", score
    traces = lot.read_traces(run)
    yield "read_traces", lambda: lot.read_traces(run)
    yield "diversity, with its bootstrap", lambda: lot.diversity(traces, mixed=True)
    add_store(model, run, size)
    traces[["prompt", "thinking", "answer", "thinking_language"]].to_json(
        folder / "file.jsonl", orient="records", lines=True
    )
    traces = None
    yield "the end of dump, which joins its files", lambda: lot.dump(model, run)
    yield "dump again", lambda: lot.dump(model, run)
    yield "open_store and geometry", lambda: lot.geometry(lot.open_store(run))
    yield "probe", lambda: lot.probe(run)
    yield "status", lambda: lot.status(run)
    yield "report", lambda: lot.write_report(run)
    yield "export", lambda: lot.export_run(run, folder / "table.parquet")
    yield "export as JSONL", lambda: lot.export_run(run, folder / "table.jsonl")
    yield "merge", lambda: lot.merge_runs([run], folder / "merged")
    yield "import", lambda: lot.import_traces(folder / "file.jsonl", folder / "imported")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--only", nargs="+", default=[""], help="of the slower steps, only those with these words")
    arguments, seconds = parser.parse_args(), {}
    with (
        patch.object(AutoEngine, "open", lambda _: nullcontext(canned_traces)),
        patch.object(AutoEngine, "dialogue", canned_dialogue),
        patch.object(SetScorer, "load_model", lambda _: MadeUpEmbedder()),
    ):
        for questions, joined in product(arguments.questions, (False, True)):
            with tempfile.TemporaryDirectory() as folder:
                model = save_tiny_model(Path(folder) / "model", max_position_embeddings=2048)
                for name, step in steps(Path(folder), model, questions, joined):
                    if name.startswith(SKIPPABLE) and not any(word in name for word in arguments.only):
                        continue
                    start = time.perf_counter()
                    step()
                    seconds.setdefault(f"{225 * questions:,} traces, {'large' if joined else 'small'} files", {})[
                        name
                    ] = time.perf_counter() - start
    print(pd.DataFrame(seconds).round(1).to_string())
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at peak")


if __name__ == "__main__":
    main()
