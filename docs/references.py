"""Writes the glossary, the pages on the command line, the settings and the API, and the type stub, from the code."""

import inspect
import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, TypeAliasType, Union, get_args, get_origin

import lotinterp as lot
from lotinterp.cli import app
from lotinterp.report.glossary import TERMS
from lotinterp.run.view import RunView
from lotinterp.settings import ClusterSettings, ProbeSettings, Settings, StudySettings
from lotinterp.store.reader import Store
from lotinterp.study.study_file import SECTIONS

STUB = Path(__file__).parents[1] / "lotinterp" / "__init__.pyi"
GROUPS = {"Study": StudySettings, **{name.title(): kind for name, kind in SECTIONS.items()}}
GROUPS |= {"Cluster": ClusterSettings, "Probes": ProbeSettings}
CONCEPTS = Path(__file__).with_name("concepts.md")
_KINDS = {bool: "`true`, `false`", int: "integer", float: "number", Path: "path"}
_SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}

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

After `import lotinterp as lot`, which loads neither torch nor transformers. `help()` and an editor list each
[setting](settings.md) that a function takes, with its type and meaning. A default of `...` there is the run's or the
study's own value. A mistake in the input raises `lot.InputError`.
"""


def _values(annotation, bounds=()):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _values(
            arguments[0], [*bounds, *(b for note in arguments[1:] for b in getattr(note, "metadata", [note]))]
        )
    if origin is Literal:
        return ", ".join(f"`{value}`" for value in arguments)
    if origin in (Union, UnionType):
        return ", or ".join(dict.fromkeys(_values(own, bounds) for own in arguments if own is not NoneType))
    if origin in (list, tuple):
        return f"list: {_values(arguments[0])}"
    if origin is dict:
        return "table of names and values"
    limits = [f"{sign} {getattr(b, name):,}" for name, sign in _SIGNS.items() for b in bounds if hasattr(b, name)]
    return " ".join([_KINDS.get(annotation, "text"), " and ".join(limits)]).strip()


def concepts_page():
    prose, heading, _ = CONCEPTS.read_text(encoding="utf-8").partition("## Glossary\n")
    rows = "".join(f"| {term} | {TERMS[term]['meaning']} |\n" for term in sorted(TERMS))
    return (
        f"{prose}{heading}\nThe report explains these terms too, where it first uses them.\n\n| Term | Meaning "
        f"|\n|---|---|\n{rows}"
    )


def settings_page():
    parts = [SETTINGS]
    for name, section in GROUPS.items():
        parts.append(
            f"\n## {name}\n\n{section.__doc__}\n\n| Setting | Values | Default | Meaning |\n|---|---|---|---|\n"
        )
        for key, field in section.model_fields.items():
            default = "" if field.default in (None, [], {}) else f"`{json.dumps(field.default)}`"
            parts.append(
                f"| `{key}` | {_values(field.annotation, field.metadata)} | {default} | {field.description} |\n"
            )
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
    """The settings of a function are on their own page."""
    signature, text = "", inspect.getdoc(thing)
    sections = getattr(thing, "setting_sections", ())
    own = (
        [*thing.__code__.co_varnames[: thing.__code__.co_argcount + thing.__code__.co_kwonlyargcount]]
        if sections
        else None
    )
    if inspect.isroutine(thing):
        parameters = [
            p for p in inspect.signature(thing).parameters.values() if p.name != "self" and p.name in (own or [p.name])
        ]
        parameters += [inspect.Parameter("settings", inspect.Parameter.VAR_KEYWORD)] * bool(sections)
        signature = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    summary, *listed = re.split(r"\n\n(?:Args|Attributes):\n", text)
    items = re.findall(r"^    (\w+): (.*(?:\n        .*)*)", "".join(listed), re.MULTILINE)
    lines = [f"- `{key}`: {' '.join(meaning.split())}\n" for key, meaning in items if key in (own or [key])]
    if sections:
        groups = ", ".join(f"[{group}](settings.md#{group.lower()})" for group in map(_group, sections))
        lines.append(f"- `**settings`: those of {groups}.\n")
    return f"\n**`{name}{signature}`**\n\n{summary}\n" + "\n" * bool(lines) + "".join(lines)


def api_page():
    entries = [_entry(f"lot.{name}", getattr(lot, name)) for name in sorted(lot.__all__, key=str.lower)]
    methods = ["means", "layer_means", "script_counts", "text_script_counts", "token_states", "select", "of"]
    store = [_entry(f"store.{name}", getattr(Store, name)) for name in methods]
    run = [_entry("run", RunView), *(_entry(f"run.{name}", getattr(RunView, name)) for name in ("select", "reload"))]
    return "".join([API, *entries, "\n## The run\n", *run, f"\n## The store\n\n{inspect.getdoc(Store)}\n", *store])


def _stub_function(name, function):
    signature, lines = inspect.signature(function), []
    for parameter in signature.parameters.values():
        lines += ["*"] * (parameter.kind is parameter.KEYWORD_ONLY and "*" not in lines)
        shown = "..." if parameter.default is ... else repr(parameter.default)
        default = "" if parameter.default is parameter.empty else f" = {shown}"
        lines.append(f"{parameter.name}: {_type_name(parameter.annotation)}{default}")
    body = textwrap.indent(f'"""{function.__doc__}\n"""', "    ")
    return f"def {name}({', '.join(lines)},) -> {_type_name(signature.return_annotation)}:\n{body}\n"


def _type_name(annotation):
    if isinstance(annotation, TypeAliasType):
        return _type_name(annotation.__value__)
    # typing caches equal unions, so their order would depend on which module was imported first.
    if get_origin(annotation) in (Union, UnionType):
        return " | ".join(sorted(map(_type_name, get_args(annotation)), key=lambda name: (name == "None", name)))
    if get_origin(annotation) is Sequence:
        return f"collections.abc.Sequence[{_type_name(*get_args(annotation))}]"
    text = f"{annotation.__module__}.{annotation.__qualname__}" if inspect.isclass(annotation) else repr(annotation)
    return text.replace("builtins.", "").replace("NoneType", "None")


def type_stub():
    """Functions that take `**settings` are spelt out, so that an editor lists each setting with its meaning."""
    things = {name: getattr(lot, name) for name in lot.__all__}
    spelt = {name: thing for name, thing in things.items() if hasattr(thing, "setting_sections")}
    functions = "\n".join(_stub_function(name, thing) for name, thing in spelt.items())
    code = re.sub(r'""".*?"""', "", functions, flags=re.DOTALL)
    modules = sorted(set(re.findall(r"\b([a-z][\w.]*)\.[A-Z]\w+", code)))
    imports = [f"import {module}" for module in modules]
    imports += [
        f"from {thing.__module__} import {name} as {name}" for name, thing in things.items() if name not in spelt
    ]
    text = "\n".join(["# Written by `make docs`.", *imports, "", "__version__: str", "", functions])
    for command in (["check", "--fix", "--select", "I,UP", "--exit-zero"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--quiet", "--stdin-filename", str(STUB)]
        text = subprocess.run(ruff, input=text, capture_output=True, text=True, check=True).stdout
    return text


PAGES = {
    Path(__file__).with_name(name): page
    for name, page in {"settings.md": settings_page, "cli.md": cli_page, "api.md": api_page}.items()
} | {CONCEPTS: concepts_page, STUB: type_stub}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
