"""Writes the pages on the command line, the settings and the API from the code."""

import inspect
import json
import re
from pathlib import Path
from typing import get_args

import lotinterp as lot
from lotinterp.cli import app
from lotinterp.settings import ClusterSettings, ProbeSettings, Settings, StudySettings
from lotinterp.store.reader import Store
from lotinterp.study.study_file import SECTIONS

GROUPS = {"Study": StudySettings, **{name.title(): kind for name, kind in SECTIONS.items()}}
GROUPS |= {"Cluster": ClusterSettings, "Probes": ProbeSettings}

SETTINGS = """\
# Settings

A setting has one name everywhere: `think_in` in a study file's section, `--think-in` as a flag, and `think_in=` in
Python. A list is written `a,b` as a flag, and a switch is turned off with `--no-NAME`. In a study file, those of Study
stand at the top, and the others in sections such as `[generate]`. Those of Cluster and Probes are no part of it.
"""
CLI = """\
# Command line

`lotinterp COMMAND --help` lists every flag, and `python -m lotinterp` is the same program. Exit status is 0 on success,
2 for a mistake in the input, and 1 otherwise. Progress goes to standard error, and the result to standard output.
"""
API = """\
# Python API

After `import lotinterp as lot`, which loads neither torch nor transformers. A keyword in `**settings` is any
[setting](settings.md) of the sections named. A mistake in the input raises `lot.InputError`.
"""


def settings_page():
    parts = [SETTINGS]
    for name, section in GROUPS.items():
        parts.append(f"\n## {name}\n\n{section.__doc__}\n\n| Setting | Default | Meaning |\n|---|---|---|\n")
        for key, field in section.model_fields.items():
            default = "" if field.default in (None, [], {}) else f"`{json.dumps(field.default)}`"
            parts.append(f"| `{key}` | {default} | {field.description} |\n")
    return "".join(parts)


def _group(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, Settings):
        return next(name for name, kind in GROUPS.items() if kind is annotation)
    return next(filter(None, map(_group, get_args(annotation))), None)


def cli_page():
    parts = [CLI]
    for name in sorted(name for name in app if not name.startswith("-")):
        function = app[name].default_command
        summary, _, arguments = inspect.getdoc(function).partition("Args:")
        meanings = dict(re.findall(r"^ +(\w+): (.*)", arguments, re.MULTILINE))
        parts.append(f"\n## `{name}`\n\n{summary.strip()}\n\n| Argument | Meaning |\n|---|---|\n")
        groups = []
        for key, parameter in inspect.signature(function).parameters.items():
            if group := _group(parameter.annotation):
                groups.append(f"[{group}](settings.md#{group.lower()})")
                continue
            renamed = [
                flag for note in get_args(parameter.annotation)[1:] for flag in getattr(note, "name", None) or ()
            ]
            flag = renamed[0] if renamed else f"--{key.replace('_', '-')}"
            shown = f"`{key.upper()}`" if parameter.kind is parameter.POSITIONAL_ONLY else f"`{flag}`"
            required = parameter.kind is parameter.KEYWORD_ONLY and parameter.default is parameter.empty
            parts.append(f"| {shown}{', required' * required} | {meanings[key]} |\n")
        parts.append(f"\nIt also takes the settings of {', '.join(groups)}.\n" * bool(groups))
    return "".join(parts)


def _entry(name, thing):
    signature = ""
    if inspect.isroutine(thing):
        parameters = inspect.signature(thing).parameters.values()
        signature = inspect.Signature([p.replace(annotation=p.empty) for p in parameters if p.name != "self"])
    return f"\n**`{name}{signature}`**\n\n{inspect.getdoc(thing)}\n"


def api_page():
    entries = [_entry(f"lot.{name}", getattr(lot, name)) for name in sorted(lot.__all__, key=str.lower)]
    methods = ["means", "layer_means", "script_counts", "text_script_counts", "token_states", "select", "of"]
    store = [_entry(f"store.{name}", getattr(Store, name)) for name in methods]
    return "".join([API, *entries, f"\n## The store\n\n{inspect.getdoc(Store)}\n", *store])


PAGES = {
    Path(__file__).with_name(name): page
    for name, page in {"settings.md": settings_page, "cli.md": cli_page, "api.md": api_page}.items()
}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
