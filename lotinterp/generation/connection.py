"""Requests to an OpenAI-compatible server: concurrent, paced and retried. The key never leaves its header."""

import json
import os
import time
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Iterator
from contextlib import aclosing, contextmanager
from typing import Any

import anyio
import openai
from anyio.from_thread import BlockingPortal, start_blocking_portal

from lotinterp.errors import InputError, ServerError
from lotinterp.generation.concurrency import Ask, serve_concurrently
from lotinterp.generation.engine import Tick, Trace
from lotinterp.generation.failures import BadReply, PromptRefused
from lotinterp.generation.streams import Stream
from lotinterp.progress import note
from lotinterp.settings import EngineSettings
from lotinterp.traces.surrogates import REPLACED, without_surrogates

_CONCURRENT_REQUESTS = 32
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 8.0


class Refused(InputError):
    """The server understood the request, and will not serve it."""


class _RequestRefused(Refused, PromptRefused):
    """The cause may lie in this request alone, unlike a wrong key or address."""


def _error_for(status: int) -> type[Exception]:
    """By HTTP status, which is 0 where there was no reply."""
    if status in (400, 413, 422):
        return _RequestRefused
    if status == 500:
        return BadReply
    return Refused if 400 <= status < 500 and status not in (408, 409, 429) else ServerError


def _is_streamed(response: Any) -> bool:
    """Some servers and proxies ignore `stream`."""
    return "event-stream" in response.response.headers.get("content-type", "")


async def _chunks(response: Any) -> AsyncGenerator[Any]:
    try:
        if not _is_streamed(response):
            yield json.loads(await response.response.aread())
            return
        async for chunk in response:
            yield chunk
    except Exception as error:
        # The client retries only until a reply begins, and then passes on its HTTP library's errors as they are.
        raise ValueError(f"its stream broke off: {error}") from None


class Connection:
    def __init__(self, url: str, key: str, settings: EngineSettings, portal: BlockingPortal) -> None:
        self.url, self._key, self._settings, self._portal = url, key, settings, portal
        self._next_start = 0.0
        self.remarks: Counter[str] = Counter()
        # The hook also sees the client's own retries, which count against a rate limit too.
        transport = openai.DefaultAsyncHttpxClient(event_hooks={"request": [self._pace]})
        self.client = openai.AsyncOpenAI(
            base_url=url,
            api_key=key or "none",
            max_retries=settings.retries,
            timeout=settings.timeout,
            http_client=transport,
        )

    async def _pace(self, _: object) -> None:
        if rate := self._settings.requests_per_minute:
            start = max(self._next_start, time.monotonic())
            self._next_start = start + 60 / rate
            await anyio.sleep_until(anyio.current_time() + start - time.monotonic())

    async def request[Reply](
        self,
        path: str,
        body: dict[str, Any] | None,
        read: Callable[[Any], Reply],
        stream: Callable[[], Stream] | None = None,
    ) -> Reply:
        """POST a body, or GET without one, and read the reply. One that `read` cannot use is asked for again.

        `stream` makes what joins the chunks of a streamed reply.
        """
        for attempt in range(self._settings.retries + 1):
            if attempt:
                await anyio.sleep(min(_FIRST_PAUSE_SECONDS * 2**attempt, _LONGEST_PAUSE_SECONDS))
            try:
                if body and stream:
                    return read(await self._streamed(path, body, stream()))
                sent = (
                    self.client.post(path, cast_to=object, body=body) if body else self.client.get(path, cast_to=object)
                )
                return read(without_surrogates(await sent, self.remarks))
            except InputError:
                raise
            except (LookupError, TypeError, AttributeError, ValueError) as error:
                problem = f"its reply is unusable ({type(error).__name__}: {error})"
            except openai.APIError as error:
                # `from None`: a traceback would show a reply that may quote the key.
                raise _error_for(getattr(error, "status_code", 0))(self._message(str(error))) from None
        raise BadReply(self._message(problem))

    async def _streamed(self, path: str, body: dict[str, Any], stream: Stream) -> Any:
        """Closing the connection makes the server drop the request."""
        options: dict[str, Any] = {"cast_to": object, "stream": True, "stream_cls": openai.AsyncStream[object]}
        response = await self.client.post(path, body=body | {"stream": True}, **options)
        async with response, aclosing(_chunks(response)) as chunks:
            async for chunk in chunks:
                if not _is_streamed(response):
                    return without_surrogates(chunk, self.remarks)
                if stream.add(without_surrogates(chunk, self.remarks)):
                    break
        return stream.reply()

    def _message(self, problem: str) -> str:
        hidden = problem.replace(self._key, "[key]") if self._key else problem
        return f"The server at {self.url} failed: {' '.join(hidden.split())[:500]}"

    def call[Reply](self, path: str, body: dict[str, Any] | None, read: Callable[[Any], Reply]) -> Reply:
        return self._portal.call(self.request, path, body, read)

    def serve(self, dialogues: Iterable[Generator[Any, Any, Trace]], ask: Ask, tick: Tick) -> Iterator[Trace]:
        return serve_concurrently(self._portal, dialogues, ask, tick, self._settings.batch_size or _CONCURRENT_REQUESTS)


@contextmanager
def connect(url: str, key_variable: str, settings: EngineSettings) -> Iterator[Connection]:
    # The requests run on a thread of their own, so this also works inside a notebook's event loop.
    with start_blocking_portal() as portal:
        connection = Connection(url, os.environ.get(key_variable, "").strip(), settings, portal)
        try:
            yield connection
        finally:
            portal.call(connection.client.close)
            portal.call(portal.stop, True)
            if count := connection.remarks[REPLACED]:
                note(f"The server at {url}: {REPLACED}: {count:,}.")
