"""Progress bars and notes, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from time import monotonic
from typing import Any

from tqdm.auto import tqdm

_timings: ContextVar[dict[str, float] | None] = ContextVar("timings", default=None)


@contextmanager
def timing() -> Iterator[dict[str, float]]:
    """Collect the seconds under each progress bar. A bar opens once its model is loaded."""
    token = _timings.set(seconds := dict[str, float]())
    try:
        yield seconds
    finally:
        _timings.reset(token)


@contextmanager
def progress_bar(description: str, total: int, unit: str) -> Iterator[Any]:
    # A log file keeps every redraw.
    interval = 0.2 if sys.stderr.isatty() else 5
    with tqdm(desc=description, total=total, unit=f" {unit}", mininterval=interval, miniters=0, smoothing=0) as bar:
        start = monotonic()
        yield bar
    if (seconds := _timings.get()) is not None:
        seconds[description] = seconds.get(description, 0) + monotonic() - start


class GenerationProgress:
    """Moves a bar of traces by the tokens that are written, since a batch's traces all finish late.

    Until traces finish, the share done supposes that each takes its whole budget, so the time left is an upper bound.
    """

    def __init__(self, bar: Any, budget: float) -> None:
        self._bar, self._budget = bar, budget
        self._tokens = self._finished = 0
        self._first: tuple[float, int, float] | None = None
        self.add_tokens(0)

    def expect_no_more(self) -> None:
        self._bar.total = self._finished

    def expect_more(self, traces: int) -> None:
        self._bar.total += traces

    def finish_one(self) -> None:
        self._finished += 1
        self.add_tokens(0)

    def add_tokens(self, tokens: int) -> None:
        bar, now = self._bar, monotonic()
        self._tokens += tokens
        by_budget = min(self._tokens / self._budget, bar.total)
        done, speed = max(self._finished, by_budget), ""
        # Rates start at the first token, since reading the prompts says little about writing.
        if self._first is None and self._tokens:
            self._first = now, self._tokens, done
        elif self._first and done > self._first[2] and (seconds := now - self._first[0]):
            left = tqdm.format_interval((bar.total - done) * seconds / (done - self._first[2]))
            bound = "about" if self._finished >= by_budget else "at most"
            speed = f", {(self._tokens - self._first[1]) / seconds:,.0f} tokens/s, {bound} {left} left"
        bar.bar_format = f"{{l_bar}}{{bar}}| {self._finished:,}/{bar.total:,}{{unit}} [{{elapsed}}{speed}]"
        bar.update(done - bar.n)


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
