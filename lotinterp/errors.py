"""The errors that end a command with one message."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A mistake that the user can fix. The command line prints its message and exits with status 2."""


class ServerError(RuntimeError):
    """A server kept failing. Finished work is saved, and the command line exits with status 1."""


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known name that is most like the word, whatever their case, if any is near."""
    names = {name.casefold(): name for name in known}
    return next(map(names.get, get_close_matches(word.casefold(), names, 1, cutoff)), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest of the known names or, when none is near, all of them."""
    names = list(known)
    return f"Did you mean {meant!r}?" if (meant := closest(word, names)) else f"Choose from: {', '.join(names)}."


def first_line(error: BaseException) -> str:
    """The gist of another library's error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
