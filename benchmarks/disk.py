"""What a trace takes on disk, and how fast it is written and checked: real text, with means of Qwen3-8B's shape."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from transformers import AutoTokenizer

import lotinterp as lot
from benchmarks.geometry import HIDDEN, LAYERS
from benchmarks.models import QWEN3_TOKENIZER
from benchmarks.scale import TRACES_IN_A_FILE
from benchmarks.timing import SHARED_DATA
from lotinterp.run.parts import write_part
from lotinterp.store.shards import open_shard
from lotinterp.store.writer import ShardWriter


def main():
    tokenizer = AutoTokenizer.from_pretrained(QWEN3_TOKENIZER)
    traces = pd.concat(map(lot.read_traces, sorted(SHARED_DATA.glob("traces/global_mmlu_*"))), ignore_index=True)
    texts = traces["prompt"] + traces["thinking"] + traces["answer"]
    traces["token_ids"] = [np.array(ids, np.int32) for ids in tokenizer(list(texts))["input_ids"]]
    traces["tokens"] = traces["token_ids"].map(len)
    files = [traces[start : start + TRACES_IN_A_FILE] for start in range(0, len(traces), TRACES_IN_A_FILE)]
    means = np.random.default_rng(0).random((TRACES_IN_A_FILE, LAYERS, HIDDEN), np.float32)
    with tempfile.TemporaryDirectory() as name:
        folder, start = Path(name), time.perf_counter()
        for number, rows in enumerate(files):
            write_part(folder / f"{number}.parquet", rows)
            with ShardWriter(folder, {}) as writer:
                writer.add(rows, {"means": means})
        written = time.perf_counter()
        for path in folder.glob("*.h5"):
            with open_shard(path) as shard:
                shard.check()
        checked = time.perf_counter()
        parts, shards = (sum(path.stat().st_size for path in folder.glob(kind)) for kind in ("*.parquet", "*.h5"))
    tokens, stored = traces["tokens"].sum(), len(traces) * means[0].nbytes
    print(f"{len(traces)} traces of {tokens / len(traces):,.0f} tokens")
    print(f"Parquet: {parts / tokens:.2f} bytes a token")
    print(f"HDF5: {means[0].nbytes:,} bytes of means a trace, and {(shards - stored) / tokens:.2f} bytes a token")
    print(f"Written and synced: {len(traces) / (written - start):,.0f} traces/s")
    print(f"Checked, from the cache: {shards / (checked - written) / 1e9:.1f} GB/s")


if __name__ == "__main__":
    main()
