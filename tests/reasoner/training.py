"""Train the synthetic reasoning model from a seed: python -m tests.reasoner.training FOLDER"""

import sys
from functools import cache
from random import Random

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM

from tests.reasoner.corpus import TEMPERATURE, example

STEPS, BATCH, CONTEXT = 1100, 32, 1024
_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{% if m.reasoning_content %}<think>\n{{ m.reasoning_content }}\n</think>\n\n{% endif %}"
    "{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_MARKERS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]


def train_tokenizer(random):
    """Byte-level BPE in which every word of the corpus is one token."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(initial_alphabet=alphabet, special_tokens=_MARKERS, show_progress=False)
    backend.train_from_iterator((piece.text for _ in range(3000) for piece in example(random, 2)), trainer)
    backend.add_tokens(["<think>", "</think>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|im_end|>", pad_token="<|endoftext|>", chat_template=_TEMPLATE
    )


def batch(examples, encode, vocabulary):
    """Padded ids, the places whose next token is learnt, and its exact distribution at each.

    Distributions teach the planted odds far sooner than the sampled tokens would.
    """
    rows, places, entries = [], [], []
    for row, pieces in enumerate(examples):
        rows.append(ids := [])
        for piece in pieces:
            own = encode(piece.text)
            if piece.odds:
                first = {encode(text)[0]: weight**TEMPERATURE for text, weight in piece.odds.items()}
                for offset, odds in enumerate([first, *({token: 1.0} for token in own[1:])]):
                    entries += [(len(places), token, weight) for token, weight in odds.items()]
                    places.append((row, len(ids) + offset - 1))
            ids += own
    place, token, weight = zip(*entries, strict=True)
    targets = torch.zeros(len(places), vocabulary)
    targets[place, token] = torch.tensor(weight)
    padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
    return padded, tuple(torch.tensor(places).T), targets / targets.sum(1, keepdim=True)


def train(folder):
    random = Random(0)
    torch.manual_seed(0)
    # The weights then do not depend on the number of cores.
    torch.set_num_threads(1)
    tokenizer = train_tokenizer(random)
    encode = cache(tokenizer.encode)
    config = Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=192,
        num_hidden_layers=4,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=32,
        max_position_embeddings=CONTEXT,
        initializer_range=0.08,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    module = Qwen3ForCausalLM(config)
    optimizer = torch.optim.AdamW(module.parameters(), lr=5e-3, betas=(0.9, 0.95), weight_decay=0.0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 30, 1, 2 - 2 * step / STEPS))
    for step in range(STEPS):
        groups = [([example(random, 2) for _ in range(BATCH)], 1.0)]
        # Long loops are costly, and need few examples.
        groups += [([example(random, random.choice([20, 60, 160]))], 0.2)] if step % 5 == 0 else []
        losses = []
        for examples, weight in groups:
            ids, places, targets = batch(examples, encode, len(tokenizer))
            logits = module.lm_head(module.model(ids, use_cache=False).last_hidden_state[places])
            losses.append(weight * torch.nn.functional.kl_div(logits.log_softmax(1), targets, reduction="batchmean"))
        optimizer.zero_grad()
        sum(losses).backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        if step % 100 == 0 or step == STEPS - 1:
            print(f"Step {step} of {STEPS}: divergence {losses[0].item():.4f}", flush=True)
    module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


if __name__ == "__main__":
    train(sys.argv[1])
