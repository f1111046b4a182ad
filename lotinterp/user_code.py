"""A user's scorer, task or engine: loading it from `FILE.py:NAME`, and hashing its code."""

import inspect
import os
import re
import runpy
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import xxhash

from lotinterp.errors import InputError, suggestion
from lotinterp.hashing import digest

_REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")
_LIBRARY_FOLDERS = [
    str(Path(__file__).parent),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
]
# Set by Python on every class, and no part of what it does.
_CLASS_BOOKKEEPING = re.compile(r"__(?!init__|call__|post_init__)\w+__|_abc_impl")


def parse_reference(text: object) -> tuple[str, str] | None:
    """The file and the name in `FILE.py:NAME`, or None for any other value."""
    found = _REFERENCE.fullmatch(text) if isinstance(text, str) else None
    return (found["file"], found["name"]) if found else None


def load_reference(reference: str) -> Any:
    """Run the file, and return the named object. The file can import the modules beside it."""
    if not (parsed := parse_reference(reference)):
        raise InputError(f"{reference!r} must be written FILE.py:NAME.")
    file, name = parsed
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"{file}: no such file, so {name} cannot be loaded.")
    sys.path.insert(0, folder := str(path.resolve().parent))
    try:
        with running_user_code(f"{file} cannot be loaded"):
            names = runpy.run_path(str(path), run_name=f"lotinterp_user_{path.stem}")
    finally:
        sys.path.remove(folder)
    if name not in names:
        raise InputError(f"{file} defines no {name!r}. {suggestion(name, [n for n in names if n[0] != '_'])}")
    return names[name]


@contextmanager
def running_user_code(what: str) -> Iterator[None]:
    """Turn an exception in a user's code into one message, with their file and line."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        frames = inspect.getinnerframes(error.__traceback__, 0) if error.__traceback__ else []
        own = [frame for frame in frames if _is_users(frame.filename)]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise InputError(f"{what}: {type(error).__name__}{place}: {error}") from error


def _is_users(file: str | None) -> bool:
    in_library = any(Path(file or "").is_relative_to(folder) for folder in _LIBRARY_FOLDERS)
    return bool(file) and not in_library and not str(file).startswith("<frozen")


def _in_library(module_name: str | None) -> bool:
    module = sys.modules.get(module_name or "")
    return module is not None and module_name != "__main__" and not _is_users(getattr(module, "__file__", None))


def code_hash(thing: Any) -> str:
    """A hash of a function, class or object, with the user's own functions and values that it refers to.

    Comments, line numbers and other code in the same file do not count. A library is not followed further.
    """
    return digest(_describe(thing, ()))


def _describe(value: Any, parents: tuple[int, ...]) -> Any:
    if value is None or isinstance(value, str | bytes | int | float | complex):
        return ascii(value)
    if id(value) in parents:
        return "cycle"
    inner = partial(_describe, parents=(*parents, id(value)))
    if isinstance(value, Mapping) and value is not os.environ:
        return [[inner(key), inner(item)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [type(value).__name__, *map(inner, value)]
    if isinstance(value, set | frozenset):
        return sorted(digest(inner(item)) for item in value)
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, value.co_varnames, inner(value.co_consts)]
    if isinstance(value, ModuleType):
        return _describe_module(value)
    if isinstance(value, FunctionType) and _is_users(value.__code__.co_filename):
        closure = [cell.cell_contents for cell in value.__closure__ or ()]
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        return inner([value.__code__, value.__defaults__, value.__kwdefaults__, closure, used])
    if isinstance(value, FunctionType):
        return inner(value.__code__)
    if isinstance(value, type) and not _in_library(value.__module__):
        members = {name: item for name, item in vars(value).items() if not _CLASS_BOOKKEEPING.fullmatch(name)}
        return inner([value.__bases__, members])
    if isinstance(value, MethodType):
        return inner([value.__self__, value.__func__])
    if isinstance(value, partial):
        return inner([value.func, value.args, value.keywords])
    # Decorators such as functools.cache, staticmethod and property.
    for attribute in ("__wrapped__", "fget", "func"):
        if wrapped := inspect.getattr_static(value, attribute, None) and getattr(value, attribute):
            return inner(wrapped)
    if not _in_library(type(value).__module__):
        return inner([type(value), getattr(value, "__dict__", {})])
    return _describe_library_object(value)


def names_in(function: Any) -> list[str]:
    """The globals and attributes that a function, a method or a property names. Nothing for any other value."""
    code = getattr(inspect.unwrap(getattr(function, "fget", getattr(function, "func", function))), "__code__", None)
    return _names(code) if code else []


def _names(code: CodeType) -> list[str]:
    nested = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return [name for name in (*code.co_names, *nested) if not name.startswith("__")]


def _describe_module(module: ModuleType) -> Any:
    if _is_users(file := getattr(module, "__file__", None)):
        return _describe_library_object(Path(str(file)))
    return [module.__name__, str(getattr(module, "__version__", ""))]


def _describe_library_object(value: Any) -> Any:
    if isinstance(value, Path):
        return xxhash.xxh3_64_hexdigest(value.read_bytes()) if value.is_file() else value.name
    if isinstance(getattr(value, "pattern", None), str):
        return [value.pattern, int(value.flags)]
    # The repr of a large table or array leaves most of it out.
    for method in () if isinstance(value, type) else ("to_csv", "tolist"):
        if hasattr(value, method):
            return digest(ascii(getattr(value, method)()))
    return "environment" if value is os.environ else re.sub(r" at 0x\w+", "", ascii(value))


class CodeIdentity:
    """The `code_hash` of something that may change its own globals as it runs, as a counter or a cache does."""

    def __init__(self, thing: Any) -> None:
        self._thing = thing
        self._before_running: dict[str, str] = {}

    def current(self) -> str:
        found = code_hash(self._thing)
        return self._before_running.get(found, found)

    @contextmanager
    def running(self) -> Iterator[None]:
        before = self.current()
        try:
            yield
        finally:
            self._before_running[code_hash(self._thing)] = before
