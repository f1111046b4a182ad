"""Reasoning models behind a chat endpoint. They show their thinking as text, and it cannot be prefilled."""

import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from lotinterp.errors import InputError
from lotinterp.generation.concurrency import Lane
from lotinterp.generation.controls import Control
from lotinterp.generation.engine import EngineSpec, Serve, Tick, Trace
from lotinterp.generation.streams import ChatStream
from lotinterp.loops import WINDOW, is_text_loop
from lotinterp.models.chat import messages
from lotinterp.readers.chats import reply_columns
from lotinterp.responses import split_response, with_later_thinking
from lotinterp.traces import LOOP


@dataclass(frozen=True)
class Provider:
    host: str = ""
    url: str = ""
    key_variable: str = "OPENAI_API_KEY"
    # What it rejects, or accepts and ignores.
    unsupported: tuple[str, ...] = ()
    # It raises a lower top_p to this, without saying so.
    lowest_top_p: float = 0.0
    body: Mapping[str, Any] = field(default_factory=dict)
    summarises: bool = False


PROVIDERS = {
    "deepseek": Provider(
        host="api.deepseek.com",
        url="https://api.deepseek.com",
        key_variable="DEEPSEEK_API_KEY",
        unsupported=("seed", "temperature", "top_k", "presence_penalty"),
        lowest_top_p=0.95,
        body={"thinking": {"type": "enabled"}},
    ),
    "gemini": Provider(
        host="generativelanguage.googleapis.com",
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variable="GEMINI_API_KEY",
        unsupported=("seed", "top_k"),
        body={"extra_body": {"google": {"thinking_config": {"include_thoughts": True}}}},
        summarises=True,
    ),
    "openai": Provider(host="api.openai.com", unsupported=("top_k",)),
    "chat": Provider(),
}
# OpenAI's reasoning models refuse `max_tokens` and any sampling setting, at whichever address they are served.
_OPENAI_REASONER = re.compile(r"(gpt-[5-9]|o\d)\b")
_ENDINGS = {"stop": "stop", "length": "length", "content_filter": "length", LOOP: LOOP}


class ChatEngine:
    model = None
    is_remote = True

    def __init__(self, spec: EngineSpec, provider: Provider, url: str) -> None:
        self.name, self.settings, self._provider, self.url = str(spec.model), spec.settings, provider, url
        served, options = self.settings.served_model or self.name, self.settings.engine_options
        self._budget_field = "max_tokens"
        if _OPENAI_REASONER.match(served):
            self._budget_field = "max_completion_tokens"
            fixed_sampling = ("temperature", "top_p", "presence_penalty")
            self._provider = replace(provider, unsupported=(*provider.unsupported, *fixed_sampling))
        self.identity: dict[str, Any] = {"served_model": served, "request_options": options}
        # Two services may have different models of one name. Plain HTTP is the user's own server, whose address
        # changes from job to job.
        if urlsplit(url).scheme == "https" and not spec.keeps_format_2_identity:
            self.identity["base_url"] = url.rstrip("/")

    def sampling(self, given: dict[str, Any]) -> dict[str, Any]:
        """Only what the user set is sent, and the provider's defaults hold for the rest."""
        if unsupported := [name for name in given if name in self._provider.unsupported]:
            raise InputError(f"The API of {self.name} does not apply {unsupported[0]}. Leave it unset.")
        if given.get("top_p", 1) < (lowest := self._provider.lowest_top_p):
            raise InputError(f"The API of {self.name} does not apply a top_p below {lowest}.")
        return given

    def check(self, jobs: Iterable[tuple[str, Control]]) -> None:
        variable = self._provider.key_variable
        if urlsplit(self.url).hostname == self._provider.host and not os.environ.get(variable, "").strip():
            raise InputError(f"{self.name} is served by {self._provider.host}, which needs a key in {variable}.")
        for _, control in jobs:
            if control.scripts:
                raise InputError(f"The chat endpoint of {self.name} cannot apply script masks.")
            if control.continuation:
                raise InputError(f"The chat endpoint of {self.name} takes no token ids, so it cannot continue a trace.")
            if control.prefix or control.answer_prefix:
                raise InputError(
                    f"The chat endpoint of {self.name} cannot be prefilled, so a prefix would be ignored. Leave "
                    "thinking free, or ask in words: --no-use-prefix with --instruct or your own --instructions."
                )

    def dialogue(
        self, prompt: str, control: Control, seed: int, sampling: dict[str, Any]
    ) -> Generator[Any, Any, Trace]:
        body = {
            **sampling,
            "messages": messages(prompt, control.system_prompt, control.instruction),
            self._budget_field: control.max_thinking_tokens + control.max_answer_tokens,
            **({} if "seed" in self._provider.unsupported else {"seed": seed % 2**31}),
        }
        return (yield body, not control.keeps_loops)

    @contextmanager
    def open(self) -> Iterator[Serve]:
        from lotinterp.generation.connection import connect

        fixed = {**self._provider.body, **self.settings.engine_options, "model": self.identity["served_model"]}
        with connect(self.url, self._provider.key_variable, self.settings) as connection:

            def serve(dialogues: Iterable[Any], tick: Tick) -> Iterator[Trace]:
                async def ask(request: tuple[dict[str, Any], bool], lane: Lane) -> Trace:
                    body, stops_loops = request
                    # OpenAI's reasoning models hide their thinking, and stream only to verified organisations.
                    is_long = body.get("max_tokens", 0) > WINDOW
                    stream = partial(ChatStream, lane.count, stops_loops=stops_loops) if is_long else None
                    trace, tokens = await connection.request("/chat/completions", fixed | body, self._read, stream)
                    # The count only moves the progress bar, so a server's odd value is no reason to lose a reply.
                    lane.count(tokens if isinstance(tokens, int) else 0)
                    return trace

                return connection.serve(dialogues, ask, tick)

            yield serve

    def _read(self, reply: Any) -> tuple[Trace, int]:
        choice = reply["choices"][0]
        finish, columns = _ENDINGS[choice["finish_reason"].split(":")[0]], reply_columns(choice["message"])
        thinking, answer = columns["thinking"], columns["response"]
        if not thinking:
            inline = with_later_thinking(split_response(answer), answer)
            # Text with no marker at all is the answer of a model that shows no thinking.
            if inline.opened or inline.answer is not None:
                thinking, answer = inline.thinking, inline.answer or ""
        if finish == "stop" and not (thinking.strip() or answer.strip()):
            raise ValueError("it is empty")
        trace = {
            "thinking": thinking.strip(),
            "answer": answer.strip(),
            "finish": finish if answer.strip() or finish == LOOP else "length",
            "thinking_is_summary": self._provider.summarises or "gemini" in self.name.casefold(),
        }
        if trace["finish"] == "length" and (is_text_loop(thinking) or is_text_loop(answer)):
            trace["finish"] = LOOP
        return trace, usage.get("completion_tokens", 0) if isinstance(usage := reply.get("usage"), dict) else 0
