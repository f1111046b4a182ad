"""The pair classifier that decides whether two answers are the same."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2
from tokenizers import normalizers
from transformers import AutoModelForSequenceClassification, DebertaV2Tokenizer

from lotinterp.errors import InputError
from lotinterp.models.devices import BatchSize, inference
from lotinterp.models.loading import load_module, load_tokenizer
from lotinterp.models.source import ModelSource
from lotinterp.settings import LoadSettings

ANSWER_TOKENS = 128
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 4096, 65536
# NoveltyBench loads its classifier's tokenizer from the base model.
_BASE_TOKENIZERS = {"yimingzhang/deberta-v3-large-generation-similarity": "microsoft/deberta-v3-large"}


def _normalise_as_sentencepiece(tokenizer: Any) -> None:
    """DeBERTa was trained with SentencePiece's NFKC rule. transformers 5 applies NFC, and so keeps … and ，."""
    rule = SentencePieceNormalizer(rule_name="nmt_nfkc").serialized_normalizer_spec()
    messages: Any = sentencepiece_model_pb2
    table = normalizers.Precompiled(messages.NormalizerSpec.FromString(rule).precompiled_charsmap)
    steps = [table, normalizers.Strip(), tokenizer.backend_tokenizer.normalizer]
    tokenizer.backend_tokenizer.normalizer = normalizers.Sequence(steps)


class PairClassifier:
    def __init__(self, source: ModelSource, load: LoadSettings) -> None:
        options = {"revision": source.revision, "trust_remote_code": load.trust_remote_code}
        base = _BASE_TOKENIZERS.get(source.name)
        self.tokenizer = load_tokenizer(base or source.name, options | ({"revision": None} if base else {}))
        if isinstance(self.tokenizer, DebertaV2Tokenizer):
            _normalise_as_sentencepiece(self.tokenizer)
        # Scores lie close to the threshold, where bfloat16 would move pairs across it.
        exact = LoadSettings(device=load.device, dtype="float32")
        self.module = load_module(source.name, exact, options, AutoModelForSequenceClassification)
        if self.module.config.num_labels > 2 or self.tokenizer.sep_token_id is None:
            raise InputError(f"{source.name} is not a pair classifier with the outputs different and same.")
        budget = _CPU_BATCH_TOKENS if self.module.device.type == "cpu" else _GPU_BATCH_TOKENS
        self._batch_tokens = BatchSize(budget, f"The classifier {source.name}")

    def inputs(self, pairs: Sequence[tuple[str, str]]) -> list[dict[str, list[int]]]:
        """[CLS] a [SEP] b [SEP], with each answer cut to its first 128 tokens."""
        texts = list(dict.fromkeys(text for pair in pairs for text in pair))
        encoded = self.tokenizer(texts, add_special_tokens=False, truncation=True, max_length=ANSWER_TOKENS)
        ids = {text: [*row, self.tokenizer.sep_token_id] for text, row in zip(texts, encoded["input_ids"], strict=True)}
        return [
            {
                "input_ids": [self.tokenizer.cls_token_id, *ids[a], *ids[b]],
                "token_type_ids": [0] * (1 + len(ids[a])) + [1] * len(ids[b]),
            }
            for a, b in pairs
        ]

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> NDArray[np.float32]:
        """For each pair, the probability that its answers are the same."""
        return self._batch_tokens.run(partial(self._in_batches, self.inputs(pairs)))

    def _in_batches(self, inputs: list[dict[str, list[int]]], budget: int) -> NDArray[np.float32]:
        lengths = np.array([len(row["input_ids"]) for row in inputs])
        order = np.argsort(-lengths, kind="stable")
        scores = np.empty(len(inputs), np.float32)
        with inference(self.module):
            while len(order):
                rows, order = np.split(order, [max(1, budget // int(lengths[order[0]]))])
                scores[rows] = self._score([inputs[row] for row in rows])
        return scores

    def _score(self, inputs: list[dict[str, list[int]]]) -> Any:
        def padded(rows: list[list[int]], value: int) -> torch.Tensor:
            width = len(rows[0])
            return torch.from_numpy(np.array([row + [value] * (width - len(row)) for row in rows])).to(
                self.module.device
            )

        batch = {
            "input_ids": padded([row["input_ids"] for row in inputs], self.tokenizer.pad_token_id),
            "attention_mask": padded([[1] * len(row["input_ids"]) for row in inputs], 0),
        }
        if getattr(self.module.config, "type_vocab_size", 0) > 1:
            batch["token_type_ids"] = padded([row["token_type_ids"] for row in inputs], 0)
        logits = self.module(**batch).logits
        return (logits.softmax(-1)[:, 1] if logits.shape[1] == 2 else logits[:, 0].sigmoid()).cpu().numpy()
