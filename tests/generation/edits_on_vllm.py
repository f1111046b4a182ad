"""Run beside vLLM: greedy traces under several interventions in one batch, on vLLM and on transformers, as JSON."""

import json
import sys
from dataclasses import replace

import numpy as np

from lotinterp.formats import Sampling
from lotinterp.generation.batching import BatchScheduler
from lotinterp.generation.controls import controls
from lotinterp.generation.engine import Needs
from lotinterp.generation.protocol import think
from lotinterp.generation.vllm_running import open_vllm
from lotinterp.interventions.edits import Edit, Intervention
from lotinterp.models.model import Model
from lotinterp.settings import GenerateSettings, LoadSettings
from tests.reasoner import REASONER

# With the second, the thinking crosses the end of a block of the cache, which has 128 tokens on a CPU.
PROMPTS = ["What is 1 + 2 + 4?", "Name an animal." + " Name a city." * 22]


def interventions():
    random = np.random.default_rng(0)
    basis = np.linalg.qr(random.standard_normal((64, 40)))[0]
    return {
        "none": None,
        "steered": Intervention.adding({1: 10 * random.standard_normal(64)}),
        "steered twice": Intervention.adding({layer: 10 * random.standard_normal(64) for layer in (0, 3)}),
        "on the prompt": Intervention.adding({1: 6 * random.standard_normal(64)}).on("prompt"),
        "erased": Intervention({n: Edit(random.standard_normal(64), basis, basis.T) for n in (1, 2)}, "erased"),
    }


def main(options, scripts):
    model, edits = Model(REASONER, LoadSettings()), interventions()
    settings = GenerateSettings(think_in=["de"], max_thinking_tokens=20, max_answer_tokens=6, scripts=scripts)
    control, greedy = controls(settings)["de"], Sampling(temperature=0)

    def dialogue(name, prompt):
        trace = yield from think(model.chat, prompt, replace(control, intervention=edits[name]), 0, greedy)
        return {f"{name}: {PROMPTS.index(prompt)}": trace["token_ids"].tolist()}

    def traces(serve):
        dialogues = [dialogue(name, prompt) for prompt in PROMPTS for name in edits]
        return {key: ids for trace in serve(dialogues, lambda _: None) for key, ids in trace.items()}

    needs = Needs(256, bool(scripts), tuple(filter(None, edits.values())))
    with open_vllm(model, needs, 8, options) as running:
        results = {"vllm": traces(running.serve), "vllm from its cache": traces(running.serve)}
    return results | {"transformers": traces(BatchScheduler(model, None).serve)}


if __name__ == "__main__":
    print(json.dumps(main(json.loads(sys.argv[1]), sys.argv[2:])))
