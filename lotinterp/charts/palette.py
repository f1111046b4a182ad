"""Colours, from Paul Tol's schemes for colour-blind readers. Charts also name what they colour."""

from collections.abc import Iterable, Mapping
from itertools import cycle
from typing import Any

import altair as alt

from lotinterp.control_groups import is_control
from lotinterp.languages import english_name, find, meaning, spelling
from lotinterp.scripts.unicode import SCRIPT_NAMES
from lotinterp.sets import FREE_SET, MIXED_SET

INK, MUTED, GRID = "#22262b", "#69717b", "#e4e7ea"
OTHER = "Other"
_ANCHOR = "#3d4854"
_SERIES = ["#0077BB", "#EE7733", "#117733", "#AA4499", "#33BBEE", "#882255", "#999933", "#332288", "#CC6677",
           "#44AA99", "#997700", "#6699CC", "#663333", "#EE3377", "#225555", "#DDAA33", "#EE99AA", "#AAAA00",
           "#99DDFF", "#666633", "#44BB99", "#994455", "#BBCC33", "#004488"]  # fmt: skip
_NO_LANGUAGE = {MIXED_SET: "#CC3311", "unknown": "#DDDDDD", OTHER: "#999999"}
_SCRIPTS = {
    "Latin": "#4477AA", "Han": "#EE6677", "Cyrillic": "#228833", "Hebrew": "#AA3377", "Arabic": "#CCBB44",
    "Devanagari": "#66CCEE", "Bengali": "#EE7733", "Hiragana": "#882255", "Katakana": "#44AA99",
    "Hangul": "#332288", "Greek": "#999933", "Thai": "#663333",
    "Common": "#DDDDDD", "Partial": "#999999", "Mixed": "#555555", OTHER: "#111111",
}  # fmt: skip
_RARE_SCRIPTS = ["#FFAABB", "#BBCC33", "#99DDFF", "#997700", "#225555", "#994455", "#AA4499"]


_SET_NAMES = {
    MIXED_SET: "Mixed languages",
    FREE_SET: "Free thinking",
    "unknown": "Unknown",
    "(all)": "All",
    OTHER: OTHER,
}


def language_name(label: Any) -> str:
    """What a reader calls a language, a control group or a set of answers."""
    return _SET_NAMES.get(str(label)) or english_name(str(label))


class Legend(dict[str, str]):
    """The colours of a chart's series by their labels, with the names that it shows for them."""

    def __init__(
        self, colours: Mapping[str, str], names: Mapping[str, str] | None = None, anchor: str | None = None
    ) -> None:
        super().__init__(colours)
        # The anchor is the series that the others are compared with.
        self.names, self.anchor = names or {}, anchor

    def name(self, label: Any) -> str:
        return self.names.get(str(label), str(label))

    def plus(self, colours: Mapping[str, str]) -> Legend:
        return Legend({**self, **colours}, self.names, self.anchor)

    def scale(self) -> alt.Scale:
        return alt.Scale(domain=list(map(self.name, self)), range=list(self.values()))


class LanguageColours:
    """A language takes the next free colour when it is first asked for, and keeps it for the whole report."""

    def __init__(self, anchor: str = "en") -> None:
        self._anchor = anchor
        self._taken = {spelling(anchor): _ANCHOR}
        self._free = cycle(_SERIES)

    def of(self, labels: Iterable[Any]) -> Legend:
        """Labels that are asked for together never share a colour for their meaning alone, as no and nb would."""
        names = list(map(str, labels))
        for name in names:
            if name not in _NO_LANGUAGE and not is_control(name) and spelling(name) not in self._taken:
                alone = sum(meaning(other) == meaning(name) for other in names) == 1
                self._taken[spelling(name)] = (alone and self.given(name)) or next(self._free)
        shown = [language_name(name) for name in names]
        unique = {
            name: own if shown.count(own) == 1 else f"{own} ({name})" for name, own in zip(names, shown, strict=True)
        }
        return Legend({name: self.given(name) or "" for name in names}, unique, find(self._anchor, names))

    def given(self, label: str) -> str | None:
        return (
            MUTED if is_control(label) else _NO_LANGUAGE.get(label) or self._taken.get(find(label, self._taken) or "")
        )


def series_colours(names: Iterable[Any], anchor: Any = None) -> Legend:
    """One colour for each of some models, conditions or other series. The anchor is nearly black."""
    colours = cycle(_SERIES)
    return Legend({str(name): _ANCHOR if name == anchor else next(colours) for name in names})


def script_colours(scripts: Iterable[str]) -> Legend:
    """A script's colour depends on its name alone."""
    rare = dict(zip(SCRIPT_NAMES, cycle(_RARE_SCRIPTS), strict=False))
    return Legend({script: _SCRIPTS.get(script) or rare.get(script, _SCRIPTS[OTHER]) for script in scripts})
