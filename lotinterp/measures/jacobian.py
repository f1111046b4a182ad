"""Fitting a Jacobian lens: for each layer, the mean Jacobian from its output to the last block's."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lotinterp.capture.sequences import lay_out
from lotinterp.errors import InputError
from lotinterp.models.model import Model
from lotinterp.progress import counted, note, progress_bar
from lotinterp.run.reading import TracesLike, traces_and_run
from lotinterp.sets import language_column, set_labels
from lotinterp.settings import CaptureSettings, LoadSettings
from lotinterp.settings.signatures import takes_settings
from lotinterp.traces import LOOP, as_traces

if TYPE_CHECKING:
    from torch import Tensor

    from lotinterp.models.decoder import Decoder

# The first positions hold the attention sinks, whose states are like no others.
_SKIPPED = 16
_DIMENSIONS_AT_ONCE = 32


@takes_settings(LoadSettings)
def fit_lens(
    model: Any,
    traces: TracesLike,
    out: str | Path,
    *,
    texts: int = 64,
    tokens: int = 128,
    layers: Sequence[int] = (),
    tokenizer: Any = None,
    **settings: Any,
) -> Path:
    """Fit a Jacobian lens on the thinking of some traces, and save it as a file for `lens_readings`.

    Each text costs one backward pass for each of the model's hidden dimensions.

    Args:
        model: A name on the hub, a folder or a loaded model.
        traces: A table, a file, a run or a view of one. Its languages take turns in giving the texts.
        out: A new `.safetensors` file.
        texts: How many texts are used.
        tokens: How many tokens of each are used, of which the first 16 are only context.
        layers: The layers that get a map. By default, all but the last, which needs none.
        tokenizer: A tokenizer or its name. By default the model's.
    """
    from lotinterp.models.readings import save_jacobians

    path = Path(out)
    if path.suffix != ".safetensors":
        raise InputError(f"{path}: a lens is saved as a .safetensors file.")
    if path.exists():
        raise InputError(f"{path} exists. Choose another name, or delete it.")
    if tokens <= _SKIPPED + 1 or texts < 1:
        raise InputError(
            f"texts must be at least 1, and tokens above {_SKIPPED + 1}: the first {_SKIPPED} are context."
        )
    loaded, table = Model(model, LoadSettings.parse(settings), tokenizer), as_traces(traces_and_run(traces)[0])
    table = table[table["finish"] != LOOP].sample(frac=1, random_state=0)
    turns = table.groupby(set_labels(table, language_column(table))).cumcount()
    table = table.loc[turns.sort_values(kind="stable").index[: 8 * texts]]
    rows, _ = lay_out(table, loaded.chat, CaptureSettings(context="none", overlong="cut"))
    sequences = [ids[:end][:tokens] for ids, end in zip(rows["token_ids"], rows["span_end"], strict=True)]
    if not (sequences := [ids for ids in sequences if len(ids) > _SKIPPED + 1][:texts]):
        raise InputError(f"A Jacobian lens needs thinking of more than {_SKIPPED + 1} tokens, and there is none.")
    decoder = loaded.decoder
    decoder.check_capture()
    if not (chosen := [layer for layer in decoder.resolve_layers(layers) if layer < len(decoder.blocks) - 1]):
        raise InputError("The last layer needs no map. Choose an earlier one.")
    jacobians = _mean_jacobians(decoder, sequences, chosen)
    save_jacobians(path, jacobians, {"model": Path(loaded.name).name, "texts": str(len(sequences))})
    note(f"Fitted on {counted(len(sequences), 'text')}. To use it, dump with --lens --lens-readings {path}")
    return path


def _mean_jacobians(decoder: "Decoder", sequences: list[Any], layers: list[int]) -> "dict[int, Tensor]":
    import torch

    from lotinterp.models.devices import BatchSize

    hidden, size = decoder.config.hidden_size, BatchSize(_DIMENSIONS_AT_ONCE, f"The Jacobian of {decoder.name}")
    total = torch.zeros(len(layers), hidden, hidden)
    with _differentiable(decoder), progress_bar("Fitting the lens", len(sequences), "texts") as bar:
        for ids in sequences:
            total += size.run(lambda rows, ids=ids: _jacobians(decoder, ids, layers, min(rows, hidden)))  # type: ignore[misc]
            bar.update()
    if not total.isfinite().all():
        raise InputError(f"The Jacobian of {decoder.name} is not finite. Use bfloat16 or float32.")
    return dict(zip(layers, (own.clone() for own in total / len(sequences)), strict=True))


@contextmanager
def _differentiable(decoder: "Decoder") -> Iterator[None]:
    """Gradients for states and none for weights, without dropout. The module is left as it was."""
    import torch

    weights = [weight for weight in decoder.module.parameters() if weight.requires_grad]
    training = [part for part in decoder.module.modules() if part.training]
    try:
        decoder.module.requires_grad_(False).eval()
        with torch.enable_grad():
            yield
    finally:
        for weight in weights:
            weight.requires_grad_(True)
        for part in training:
            part.training = True


def _jacobians(decoder: "Decoder", ids: Any, layers: list[int], rows: int) -> "Tensor":
    """(layer, output, input): a position's effect on itself and all later ones, averaged over positions.

    The text is repeated in a batch, so that one backward pass gives a row of each matrix for each copy.
    """
    import torch

    from lotinterp.models.decoder import hooked

    states: "list[Tensor]" = []
    batch = torch.from_numpy(np.tile(ids.astype(np.int64), (rows, 1))).to(decoder.device)
    with hooked([(decoder.blocks[layer], lambda own: states.append(own.requires_grad_())) for layer in [*layers, -1]]):
        decoder.module(input_ids=batch, use_cache=False, logits_to_keep=1)
    *sources, last = states
    sums, pieces = last[:, _SKIPPED:-1].sum(dim=1), []
    for start in range(0, sums.shape[1], rows):
        outputs = sums[:, start : start + rows].diagonal()
        gradients = torch.autograd.grad(outputs.sum(), sources, retain_graph=True)
        pieces.append(torch.stack([own[: len(outputs), _SKIPPED:-1].float().mean(dim=1).cpu() for own in gradients]))
    return torch.cat(pieces, dim=1)
