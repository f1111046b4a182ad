"""How the steps that run no model grow, from a paper's 22,500 traces of 1,000 tokens to ten times as many.

The traces are canned, the store has 4 layers of 16, and the scores are made up. All else is the product.
"""

import argparse
import os
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("TQDM_DISABLE", "1")

import numpy as np
import pandas as pd

import lotinterp as lot
from benchmarks.geometry import LANGUAGES
from lotinterp.generation.backends import TokenBackend
from lotinterp.run.folder import Run
from lotinterp.scoring.diversity_scorer import DiversityScorer
from lotinterp.settings import LoadSettings, ScoreSettings
from lotinterp.store.manifest import Manifest
from lotinterp.store.writer import ShardWriter
from lotinterp.study import scoring
from tests.tiny import save_tiny_model

RANDOM = np.random.default_rng(0)
IDS = RANDOM.integers(10, 400, 1000).astype(np.int32)


def canned_traces(dialogues, sampling, tick):
    for dialogue in dialogues:
        try:
            next(dialogue)
        except StopIteration as finished:
            yield finished.value


def canned_dialogue(self, prompt, control, seed):
    yield from ()
    texts = {"thinking": f"Thought number {seed}.\n" * 90, "answer": f"Answer {seed}. " * 20}
    return texts | {"finish": "stop", "token_ids": IDS, "thinking_start": 50, "thinking_end": 850}


def made_up_cosines(sets):
    return [RANDOM.uniform(0.5, 0.9, (len(answers),) * 2) for answers in sets]


def add_store(traces, folder):
    shape = {"layers": [0, 1, 2, 3], "model_layers": 4, "hidden": 16, "scripts": [], "tokenizer": ""}
    settings = {"lens": False, "token_states": False, "site": "block", "span": "thinking"}
    Manifest(model="random", model_identity="", settings=settings, **shape).write(folder)
    rows = traces.assign(source_row=traces.index, tokens=800, characters=3000, cut=False)
    for start in range(0, len(rows), 400):
        with ShardWriter(folder, {}) as writer:
            writer.add(part := rows[start : start + 400], {"means": RANDOM.random((len(part), 4, 16), np.float32)})


def steps(folder, model, questions):
    run, prompts = folder / "run", [f"Question {number}?" for number in range(questions)]
    scores = ScoreSettings(equivalence="cosine", embedder=model)

    def generate():
        return lot.generate(model, prompts, run, think_in=LANGUAGES.split(), samples=15, sampling="single,mixed")

    def score():
        with patch.object(scoring, "_detect_languages", lambda *_: False):
            scoring.score_missing(Run.open(run), scores, LoadSettings())

    yield "generate, without the model", generate
    yield "generate again", generate
    yield "score, without the models", score
    yield "score again", score
    traces = lot.read_traces(run)
    yield "read_traces", lambda: lot.read_traces(run)
    yield "diversity, with its bootstrap", lambda: lot.diversity(traces, mixed=True)
    add_store(
        traces[["trace_id", "question_id", "prompt", "thinking", "answer", "token_ids"]], run / "activations" / "store"
    )
    traces[["prompt", "thinking", "answer", "thinking_language"]].to_json(
        folder / "file.jsonl", orient="records", lines=True
    )
    traces = None
    yield "open_store and geometry", lambda: lot.geometry(lot.open_store(run))
    yield "report", lambda: lot.write_report(run)
    yield "import", lambda: lot.import_traces(folder / "file.jsonl", folder / "imported")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, nargs="+", default=[100, 1000])
    seconds = {}
    with (
        patch.object(TokenBackend, "open", lambda _: nullcontext(canned_traces)),
        patch.object(TokenBackend, "dialogue", canned_dialogue),
        patch.object(DiversityScorer, "_model", staticmethod(made_up_cosines)),
    ):
        for questions in parser.parse_args().questions:
            with tempfile.TemporaryDirectory() as folder:
                for name, step in steps(Path(folder), save_tiny_model(Path(folder) / "model"), questions):
                    start = time.perf_counter()
                    step()
                    seconds.setdefault(f"{225 * questions:,} traces", {})[name] = time.perf_counter() - start
    print(pd.DataFrame(seconds).round(1).to_string())


if __name__ == "__main__":
    main()
