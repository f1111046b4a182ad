"""Token probabilities from a layer's states, by the model's own code."""

from collections.abc import Iterator

import torch
from torch import Tensor

from lotinterp.models.decoder import Decoder, replaced

_LOGITS_AT_ONCE = 2**25


def log_probabilities(decoder: Decoder, states: Tensor) -> Iterator[Tensor]:
    """(token, hidden) -> pieces of (token, vocabulary).

    The states take the place of the last block's output in a pass over one token. So whatever follows that block
    is applied, also a logit scale or soft cap, which is in no module and changes every probability.
    """
    one_token = torch.zeros((1, 1), dtype=torch.long, device=decoder.device)
    for part in states.split(max(1, _LOGITS_AT_ONCE // decoder.embedding_rows)):
        with decoder.blocks_skipped(), replaced(decoder.blocks[-1], part[None].to):
            logits = decoder.module(input_ids=one_token, use_cache=False).logits
        # Some families shape their output after the input, and so return a batch of single tokens.
        yield logits.flatten(0, 1).float().log_softmax(-1)
