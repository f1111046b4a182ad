"""Putting other functions in the place of a model's own, for a while."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# The `vars` of an object or a Python module, a name, and the function to put there.
Swap = tuple[dict[str, Any], str, Callable[..., Any]]


@contextmanager
def swapped(swaps: Sequence[Swap]) -> Iterator[None]:
    before = [namespace.get(name) for namespace, name, _ in swaps]
    try:
        for namespace, name, function in swaps:
            namespace[name] = function
        yield
    finally:
        for (namespace, name, _), original in zip(swaps, before, strict=True):
            if original is None:
                namespace.pop(name, None)
            else:
                namespace[name] = original
