"""Interventions from stored activations: steering along a language's direction, and erasing language."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lotinterp import languages
from lotinterp.errors import InputError
from lotinterp.hashing import hashed_seed
from lotinterp.interventions.edits import Edit, Intervention
from lotinterp.interventions.leace import eraser
from lotinterp.interventions.neurons import neuron_switch
from lotinterp.interventions.sources import identified, labelled
from lotinterp.models.model import Model
from lotinterp.progress import note
from lotinterp.run.folder import RunFolder
from lotinterp.run.reading import StoreLike, as_store, open_run, store_and_run
from lotinterp.run.view import RunView
from lotinterp.settings import GenerateSettings
from lotinterp.store.reader import Store


def steering(
    store: StoreLike,
    toward: Any,
    *,
    anchor: Any = None,
    strength: float = 1.0,
    layers: Sequence[int] = (),
    unit_norm: bool = False,
    random: bool = False,
    by: str | None = None,
    seed: int = 0,
) -> Intervention:
    """Add `strength` times the centroid of `toward` minus the anchor's, at `layers` (by default the middle one).

    Args:
        store: A store, a run, a view or a path.
        toward: The language to steer toward.
        anchor: The direction's other end. By default the run's anchor, or `en`.
        strength: The multiple of the direction.
        layers: The blocks whose output is edited.
        unit_norm: Scale the direction to length 1 at each layer, so that `strength` is the length of what is added.
        random: The control: a random direction of the same norm, which is the same at every strength.
        by: The column of the languages. By default `thinking_language`, or `input_language` where thinking was free.
        seed: Fixes the random direction.
    """
    wanted = GenerateSettings.parse({"strength": strength, "edit_layers": layers})
    store, run = store_and_run(store)
    source, labels = labelled(store, by)
    anchor = (run.analysis.anchor if run else "en") if anchor is None else anchor
    toward, anchor = find_ends(toward, anchor, list(labels.unique()))
    edits = {}
    for layer in _stored_layers(source, wanted.edit_layers):
        means = source.layer_means(layer)
        end, start = (means[labels == name].mean(axis=0, dtype=np.float64) for name in (toward, anchor))
        direction = (end - start) / ((np.linalg.norm(end - start) or 1.0) if unit_norm else 1.0)
        if random:
            noise = np.random.default_rng(hashed_seed(seed, "direction", layer)).standard_normal(len(direction))
            direction = noise * np.linalg.norm(direction) / np.linalg.norm(noise)
        edits[layer] = Edit.adding(wanted.strength * direction)
    description: dict[str, Any] = {
        "kind": "random" if random else "steering",
        "toward": str(toward),
        "from": str(anchor),
    }
    description |= {"strength": wanted.strength} | ({"seed": seed} if random else {})
    return identified(edits, description | ({"unit_norm": True} if unit_norm else {}), source, labels)


def erasure(
    store: StoreLike, *, method: str = "leace", share: float = 1.0, layers: Sequence[int] = (), by: str | None = None
) -> Intervention:
    """Remove what tells the values of `by` apart, so that their centroids coincide.

    Args:
        store: A store, a run, a view or a path.
        method: `leace` moves the states as little as possible. `projection` removes the centroids' differences.
        share: How much is removed. At 0.5 the centroids come half of the way together.
        layers: The blocks whose output is edited. By default, the middle one.
        by: The column of the languages. By default `thinking_language`, or `input_language` where thinking was free.
    """
    wanted = GenerateSettings.parse({"erase": method, "erase_share": share, "edit_layers": layers})
    source, labels = labelled(as_store(store), by)
    if labels.nunique() < 2:
        raise InputError(f"Erasure needs at least two values of {labels.name}, and {source.path} has fewer.")
    # The last class follows from the others.
    concept = pd.get_dummies(labels).to_numpy(np.float64)[:, :-1]
    chosen = _stored_layers(source, wanted.edit_layers)
    edits = {layer: eraser(source.layer_means(layer), concept, method, share) for layer in chosen}
    return identified(edits, {"kind": method} | ({"share": wanted.erase_share} if share != 1 else {}), source, labels)


def from_settings(settings: GenerateSettings, model: Model, store: StoreLike | None) -> Intervention:
    """The intervention that these settings ask for."""
    if store is None:
        raise InputError("An intervention needs activations to take its directions from: --directions RUN")
    if not isinstance(store, Store) and (isinstance(store, RunView) or RunFolder.exists(Path(store))):
        # Of several models' activations, those of the model that is steered.
        run = open_run(store)
        usable = [own for own in run.stores if own.manifest.model_identity == model.identity] or run.stores
        need = ("neurons", True) if settings.edits_neurons else ("site", "block")
        store = run.one_of([own for own in usable if own.manifest.setting(need[0]) == need[1]] or usable)
    store = as_store(store)
    if store.manifest.model_identity != model.identity:
        note(f"The directions come from {store.manifest.model}, which may not have the weights of {model.name}.")
    if settings.edits_neurons:
        options: dict[str, Any] = {
            "random": settings.random_neurons,
            "layers": settings.edit_layers,
            "seed": settings.seed,
        }
        return neuron_switch(store, settings.neurons_off, settings.neurons_on, **options)
    if settings.erase:
        return erasure(store, method=settings.erase, share=settings.erase_share, layers=settings.edit_layers)
    return steering(
        store,
        settings.steer,
        anchor=settings.steer_from,
        strength=settings.strength,
        layers=settings.edit_layers,
        unit_norm=settings.unit_norm,
        random=settings.random_direction,
        seed=settings.seed,
    )


def find_ends(toward: Any, anchor: Any, labels: Sequence[Any]) -> tuple[Any, Any]:
    """The labels at the two ends of a direction."""
    found = toward if toward in labels else languages.find(str(toward), map(str, labels))
    if found is None:
        present = ", ".join(map(str, labels)) or "no language"
        raise InputError(f"There is no direction toward {toward!r}: the traces for the directions have {present}.")
    anchor = languages.find_anchor(anchor, labels, "the traces for the directions")
    if found == anchor:
        raise InputError(f"The direction from {anchor!r} to itself is zero. Name the language to leave: --steer-from")
    return found, anchor


def edited_layers(layers: Sequence[int], depth: int, stored: Sequence[int], site: str) -> list[int]:
    if site != "block":
        raise InputError(f"An intervention edits the output of blocks, and these activations are of the site {site!r}.")
    chosen = sorted({layer + depth if layer < 0 else layer for layer in layers}) or [depth // 2]
    if absent := [layer for layer in chosen if layer not in stored]:
        raise InputError(f"Layer {absent[0]} cannot be edited: the activations are of layers {list(stored)}.")
    return chosen


def _stored_layers(store: Store, layers: Sequence[int]) -> list[int]:
    return edited_layers(layers, store.manifest.model_layers, store.manifest.layers, store.manifest.settings["site"])
