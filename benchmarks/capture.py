"""Means and the exact lens, beside transformers, nnsight and TransformerLens, on real traces.

Ours is the whole of `lot.dump` on a loaded model: checks, tokenizing, the script table and the store on disk.
The peers are handed token ids and the script table, and write one array.
"""

import argparse
import json
import os
import tempfile
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from timeit import repeat

os.environ.setdefault("TQDM_DISABLE", "1")

import numpy as np
import pandas as pd
import torch

import lotinterp as lot
from benchmarks.models import add_model_arguments, load
from benchmarks.peers import READERS, final_norm
from benchmarks.timing import SHARED_DATA, describe_machine, race
from lotinterp.models.devices import inference
from lotinterp.scripts.vocabulary import Vocabulary

# Batching helps on a GPU. On a CPU the padding costs more than it gains, for these traces: see --batched.
BATCHINGS = {"": 1, ", batched": 4096}
# As the bundled studies take the lens.
POSITIONS = (64, 128)


def real_traces(each):
    """From every file, the traces at its lower quartile of length: s1.1 on Global-MMLU, and Qwen3 on MGSM."""
    rows = []
    for path in sorted((SHARED_DATA / "traces").glob("global_mmlu_*.jsonl")):
        logs = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
        rows.append([{"prompt": log["doc"]["question"], "response": log["resps"][0][0]} for log in logs])
    for path in sorted((SHARED_DATA / "traces").glob("eval_mgsm_*.json")):
        rows.append([{"prompt": "", "response": row["response"]} for row in json.loads(path.read_bytes())["results"]])
    by_length = [sorted(file, key=lambda row: len(row["response"])) for file in rows]
    return pd.DataFrame([row for file in by_length for row in file[len(file) // 4 :][:each]])


def peer_batches(traces, batch_tokens):
    """Sorted by length and padded on the right, and cut after the last thinking token."""
    order = traces.sort_values("span_end", ascending=False)
    while len(order):
        size = max(1, batch_tokens // order["span_end"].iloc[0])
        batch, order = order.iloc[:size], order.iloc[size:]
        rows = [torch.tensor(row.token_ids[: row.span_end]).long() for row in batch.itertuples()]
        yield batch, torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)


def peer_capture(read, module, traces, row_scripts, batch_tokens, path):
    """Means and, with `row_scripts`, the plain lens: norm, head, argmax."""
    means, counts = {}, {}
    for batch, ids in peer_batches(traces, batch_tokens):

        def reduce(states, batch=batch):
            spans = [states[row, t.span_start : t.span_end] for row, t in enumerate(batch.itertuples())]
            mean = torch.stack([span.float().mean(0) for span in spans])
            if row_scripts is None:
                return mean, mean
            tops = [module.lm_head(final_norm(module)(span)).argmax(-1) for span in spans]
            return mean, torch.stack([row_scripts[top].bincount(minlength=int(row_scripts.max()) + 1) for top in tops])

        for target, layers in zip((means, counts), zip(*read(ids.to(module.device), reduce), strict=True), strict=True):
            target.update(zip(batch.index, torch.stack(layers, 1).cpu().numpy(), strict=True))
    means, counts = (np.stack([table[row] for row in traces.index]) for table in (means, counts))
    np.save(path, means)
    return means, counts


def compare(module, tokenizer, readers, traces, lens, rounds, batched, folder):
    def ours(**settings):
        return lot.dump(module, traces, tempfile.mkdtemp(dir=folder), tokenizer=tokenizer, lens=lens, **settings)

    store = ours()
    scripts = Vocabulary.of(tokenizer).script_indices(module.config.vocab_size)
    row_scripts = torch.from_numpy(scripts).to(module.device) if lens else None
    rivals = {"lotinterp": ours} | (
        {f"lotinterp, {n} positions": partial(ours, lens_positions=n) for n in POSITIONS} if lens else {}
    )
    own = len(rivals)
    tolerance = 1e-4 if module.dtype == torch.float32 else 3e-2
    for name, read in readers.items():
        for label, tokens in list(BATCHINGS.items())[: 2 if batched else 1]:
            rivals[name + label] = partial(
                peer_capture, read, module, store.traces, row_scripts, tokens, folder / "peer.npy"
            )
        # Agreement is checked on the shortest trace, which also warms the peer up.
        few = store.traces.nsmallest(1, "span_end")
        means, counts = peer_capture(read, module, few, row_scripts, 1, folder / "peer.npy")
        error = np.linalg.norm(store.means()[few.index] - means, axis=-1) / np.linalg.norm(means, axis=-1)
        assert error.max() < tolerance, f"means differ from {name} by {error.max():.1e}"
        if lens:
            moved = np.abs(store.script_counts()[few.index, :, : counts.shape[-1]].to_numpy() - counts).sum() / 2
            assert moved <= tolerance * counts.sum(), f"{moved} lens positions differ from {name}"
    tokens = int(store.traces["span_end"].sum())
    title = f"{'Exact lens and means' if lens else 'Means'}: {len(store)} traces, {tokens:,} tokens"
    seconds = race(title, rivals, rounds, tokens, ours=own)["lotinterp"]
    if not lens:
        rate = operations(module, store.traces["span_end"]) / seconds / 1e9
        shares = ", ".join(f"{rate / best:.0%} of {name} ({best:,.0f})" for name, best in matmul_rates(module).items())
        print(f"  {rate:,.0f} GFLOP/s: {shares}")


def operations(module, lengths):
    """Of the blocks' matrices, and of causal attention."""
    config = module.config
    weights = sum(p.numel() for name, p in module.named_parameters() if p.dim() == 2 and "layers" in name)
    width = config.num_attention_heads * config.head_dim * config.num_hidden_layers
    return float((2 * weights * lengths + 2 * width * lengths**2).sum())


def matmul_rates(module):
    """GFLOP/s of one large product, as torch does it and as lotinterp does."""
    matrix, rates = torch.ones(2048, 2048, dtype=module.dtype, device=module.device), {}
    for name, context in {"torch's matmul": nullcontext(), "the fastest matmul": inference(module)}.items():
        with context:
            times = repeat(lambda: torch.nn.functional.linear(matrix, matrix)[0, 0].item(), number=1, repeat=8)
        rates[name] = 2 * 2048**3 / min(times) / 1e9
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_model_arguments(parser)
    parser.add_argument("--each", type=int, default=1, help="traces from each of the eight files")
    parser.add_argument("--batched", action="store_true", default=torch.cuda.is_available(), help="peers batch too")
    parser.add_argument("--peers", nargs="+", choices=READERS, default=["transformers", "nnsight"])
    arguments = parser.parse_args()
    describe_machine()
    module, tokenizer = load(arguments)
    readers = {name: READERS[name](module, tokenizer) for name in arguments.peers}
    traces, options = real_traces(arguments.each), (arguments.rounds, arguments.batched)
    with tempfile.TemporaryDirectory() as folder:
        compare(module, tokenizer, readers, traces, False, *options, Path(folder))
        # The plain lens is so slow that two traces are enough: the shortest that think for 1,000 tokens or more.
        long = real_traces(6)
        thinking = long["response"].str.split(r"</think>|<\|im_start\|>answer", n=1).str[0]
        lengths = thinking.map(lambda text: len(tokenizer.encode(text, verbose=False)))
        compare(
            module,
            tokenizer,
            readers,
            long.loc[lengths[lengths >= 1020].nsmallest(2).index],
            True,
            *options,
            Path(folder),
        )


if __name__ == "__main__":
    main()
