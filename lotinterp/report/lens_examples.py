"""The lens of single traces, token by token, for the page's heatmap."""

from itertools import chain, zip_longest
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError, model_validator

from lotinterp.analysis.latent_languages import NO_LETTERS
from lotinterp.charts.palette import language_name, script_colours
from lotinterp.damage import DELETE_IT, Damaged
from lotinterp.languages import english_name
from lotinterp.latent.token_model import NONE
from lotinterp.report.arms import ReportedStore, arm_names
from lotinterp.sets import set_labels
from lotinterp.store.inputs import example_files

# Sixteen traces of 256 tokens through 64 layers, which take about 2 MB of the page.
_MOST_CELLS = 16 * 256 * 64


class Example(BaseModel):
    trace_id: str
    layers: list[int]
    tokens: list[str]
    # (layer, token)
    top_tokens: list[list[str]]
    top_scripts: list[list[str]]

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        for grid in (self.top_tokens, self.top_scripts):
            if list(map(len, grid)) != [len(self.tokens)] * len(self.layers):
                raise ValueError("it needs a top token and a script for each layer and token")
        return self


def _read(path: Path) -> Example:
    try:
        return Example.model_validate_json(path.read_bytes())
    except ValidationError as error:
        mistake = error.errors()[0]
        cause = " ".join([*map(str, mistake["loc"]), mistake["msg"].removeprefix("Value error, ")])
        raise Damaged(path, cause, DELETE_IT) from error


def _in_force(stored: ReportedStore, whose: list[str]) -> list[tuple[str, Example, list[list[str]]]]:
    """A store's examples with their titles and their top tokens' languages, in the order of its traces."""
    store = stored.store
    saved = {trace: _read(path) for trace, path in example_files(store.path, store.traces).items()}
    if not saved or not store.manifest.settings["lens"]:
        return []
    rows = zip(store.traces["trace_id"], set_labels(store.traces, stored.by), store.traces["prompt"], strict=True)
    return [
        (
            " · ".join(filter(None, [*whose, language_name(language), prompt[:60]])),
            saved[trace],
            _languages(stored, language, saved[trace]),
        )
        for trace, language, prompt in rows
        if trace in saved and saved[trace].tokens and saved[trace].layers
    ]


def _languages(stored: ReportedStore, language: Any, example: Example) -> list[list[str]]:
    """Each top token's likeliest language, given the shares of its layer. Without top tokens in the store, none."""
    if not stored.store.has_lens_tokens:
        return [[""] * len(row) for row in example.top_tokens]
    shares = stored.latent.sel(language=language, layer=example.layers).to_numpy()
    return list(map(stored.language_lens.likeliest_languages, example.top_tokens, shares, strict=True))


def lens_examples(captures: list[ReportedStore]) -> dict[str, Any]:
    """Each cell is an index into `cells`, the distinct triples of a top token with its script and language."""
    arms = arm_names(dict.fromkeys(stored.arm for stored in captures))
    by_store = [
        _in_force(own, [arms[own.arm] * (len(arms) > 1), own.store.name * (len(captures) > len(arms))])
        for own in captures
    ]
    # Stores take turns, so that each has some examples when not all fit.
    found = [item for item in chain.from_iterable(zip_longest(*by_store)) if item]
    cells: dict[tuple[str, str, str], int] = {}
    examples: list[dict[str, Any]] = []
    size = 0
    for title, example, languages in found:
        size += len(example.layers) * len(example.tokens)
        if examples and size > _MOST_CELLS:
            break
        rows = map(zip, example.top_tokens, example.top_scripts, languages, strict=True)
        grid = [[cells.setdefault(cell, len(cells)) for cell in row] for row in rows]
        examples.append({"title": title, "layers": example.layers, "tokens": example.tokens, "grid": grid})
    codes = sorted({language for *_, language in cells} - {"", NONE, NO_LETTERS})
    own = captures[0].arm.palette.of(codes) if codes else {}
    names = {code: english_name(code) for code in codes} | {NONE: "No language", NO_LETTERS: "No letters", "": ""}
    language_colours = {names[code]: colour for code, colour in {**own, NONE: "#999999", NO_LETTERS: "#DDDDDD"}.items()}
    return {
        "examples": examples,
        "left_out": len(found) - len(examples),
        "cells": [(token, script, names[language]) for token, script, language in cells],
        "colours": script_colours(sorted({script for _, script, _ in cells})),
        "language_colours": language_colours if all(language for *_, language in cells) else {},
    }
