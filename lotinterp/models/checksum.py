"""What identifies a model in memory, which may have been trained or edited since it was loaded."""

from typing import Any

import torch
import xxhash

from lotinterp.hashing import digest
from lotinterp.models.wrappers import adapter_state

# Keys that say how a model was saved or is run, not what it computes.
_INCIDENTAL = ("transformers_version", "_name_or_path", "use_cache", "architectures", "dtype")


def weights_identity(module: Any) -> str:
    # A sum on the device would be cheaper, but would take shuffled weights for the original ones.
    hashes = {
        name: xxhash.xxh3_64_hexdigest(weight.cpu().reshape(-1).contiguous().view(torch.uint8).numpy().data)
        for name, weight in module.state_dict().items()
        if isinstance(weight, torch.Tensor) and not weight.is_meta
    }
    config = {key: value for key, value in module.config.to_dict().items() if key not in _INCIDENTAL}
    return digest(hashes, repr(sorted(config.items())), *adapter_state(module))
