"""Generation through a server's completions endpoint, which is sent token ids."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from lotinterp.errors import InputError
from lotinterp.generation.concurrency import Lane
from lotinterp.generation.connection import Connection, Refused
from lotinterp.generation.engine import Dialogue, Needs, Request, Tick, Trace
from lotinterp.generation.streams import CompletionStream, Stream
from lotinterp.generation.vllm_requests import MASK_ARGUMENT, PLUGIN, STREAM_INTERVAL, mask_arguments, sampling_fields
from lotinterp.loops import WINDOW
from lotinterp.models.model import Model
from lotinterp.settings import EngineSettings

_PROBE = "Tokenizers differ: 1234567 größer, пользователь, 用户在问, उपयोगकर्ता."


class CompletionsEndpoint:
    """Checks on opening that the server can do all that will be asked of it."""

    def __init__(self, connection: Connection, model: Model, needs: Needs, settings: EngineSettings) -> None:
        self._connection, self._chat, self._options = connection, model.chat, settings.engine_options
        card = self._find_card(settings.served_model or model.name)
        self._served, self._is_llama_cpp = card["id"], card.get("owned_by") == "llamacpp"
        self._is_vllm = card.get("owned_by") == "vllm"
        if context := card.get("max_model_len") or (card.get("meta") or {}).get("n_ctx"):
            needs.check_context(context, "The server's context")
        self._check_completions(model.name)
        if needs.masks:
            self._check_plugin()

    def _find_card(self, name: str) -> dict[str, Any]:
        cards = self._connection.call(
            "/models", None, lambda reply: [{**card, "id": card["id"]} for card in reply["data"]]
        )
        if card := next((card for card in cards if name in (card["id"], card.get("root"))), None):
            return card
        raise InputError(
            f"The server at {self._connection.url} does not serve {name!r}, but: "
            f"{', '.join(card['id'] for card in cards[:10])}. If one is this model, name it with --served-model."
        )

    def _probe(self, **fields: Any) -> Any:
        body = {"model": self._served, "max_tokens": 1, **fields}
        return self._connection.call("/completions", body, lambda reply: int(reply["usage"]["prompt_tokens"]))

    def _check_completions(self, name: str) -> None:
        ids = self._chat.encode(_PROBE)
        try:
            counts = [self._probe(prompt=ids), self._probe(prompt=_PROBE)]
        except Refused as error:
            raise InputError(
                f"{error} Thinking is prefilled as token ids through its completions endpoint. "
                "Without that, only free thinking is possible, with --server chat."
            ) from None
        # The server may put a BOS before text.
        if counts[0] != len(ids) or counts[1] - len(ids) not in (0, 1):
            raise InputError(
                f"The server does not tokenize as {name} does: {len(ids)} tokens became {counts[0]} when sent as "
                f"ids and {counts[1]} as text. It serves another model, or wraps prompts in a template."
            )

    def _check_plugin(self) -> None:
        """A server without the plug-in ignores a mask. Only one that has it objects to a faulty one."""
        try:
            self._probe(prompt=_PROBE, vllm_xargs={MASK_ARGUMENT: "probe"})
        except Refused as error:
            if f"{MASK_ARGUMENT} is not a mask" in str(error):
                return
        raise InputError(
            f"The server at {self._connection.url} cannot apply script masks. That takes vLLM, with lotinterp "
            f"installed beside it and the flag --logits-processors {PLUGIN}"
        )

    def serve(self, dialogues: Iterable[Dialogue], tick: Tick) -> Iterator[Trace]:
        async def ask(request: Request, lane: Lane) -> list[int]:
            # A short request cannot loop, and is soon counted anyway.
            is_long = request.max_tokens > WINDOW
            stream = partial(CompletionStream, self._chat.continuation, lane.count, stops_loops=request.stops_loops)
            ids = await (self._ask_llama_cpp if self._is_llama_cpp else self._ask)(request, stream if is_long else None)
            lane.count(0 if is_long else len(ids))
            return ids

        return self._connection.serve(dialogues, ask, tick)

    async def _ask(self, request: Request, stream: Callable[[], Stream] | None) -> list[int]:
        body = {"model": self._served, "prompt": request.ids, **sampling_fields(request, self._chat.end_ids)}
        # vLLM and SGLang have different names for keeping the marker in the text.
        body |= {"return_token_ids": True, "include_stop_str_in_output": True, "no_stop_trim": True}
        if request.mask:
            body["vllm_xargs"] = mask_arguments(request)
        if stream and self._is_vllm:
            body["stream_interval"] = STREAM_INTERVAL
        return await self._connection.request(
            "/completions", self._options | body, lambda r: self._read(r, request), stream
        )

    def _read(self, reply: Any, request: Request) -> list[int]:
        choice = reply["choices"][0]
        if choice["finish_reason"] not in ("stop", "length"):
            raise ValueError(f"it ended with {choice['finish_reason']}")
        if choice.get("token_ids"):
            return self._checked(choice["token_ids"])
        if not choice["text"] and not reply["usage"]["completion_tokens"]:
            raise ValueError("it is empty")
        # This server returns text alone. Whatever stopped it is put back, where it was left out.
        text = choice["text"].rstrip("\ufffd")
        ids = self._chat.continuation(text)
        if (
            choice["finish_reason"] == "length"
            or (request.stop and request.stop in text)
            or self._chat.end_ids & set(ids[-1:])
        ):
            return ids
        stopped_by = choice.get("matched_stop", choice.get("stop_reason", Ellipsis))
        if stopped_by is Ellipsis and request.stop:
            raise InputError("The server does not tell whether the closing marker or the model ended the thinking.")
        return ids + (
            self._chat.continuation(request.stop) if isinstance(stopped_by, str) else [min(self._chat.end_ids)]
        )

    @staticmethod
    def _checked(ids: Any) -> list[int]:
        if not isinstance(ids, list) or not all(isinstance(token, int) and 0 <= token < 2**31 for token in ids):
            raise ValueError("its token ids are not whole numbers")
        return ids

    async def _ask_llama_cpp(self, request: Request, stream: Callable[[], Stream] | None) -> list[int]:
        """Through its own endpoint, since the OpenAI one drops the ids of UTF-8 fragments."""
        stops = [request.stop] if request.stop else []
        specials = [token for token in self._chat.continuation(request.stop) if token in self._chat.vocabulary.special]
        body = {
            **asdict(request.sampling),
            "prompt": request.ids,
            "n_predict": request.max_tokens,
            # Its seeds have 32 bits, and the highest means a random one.
            "seed": request.seed % (2**32 - 1),
            "stop": stops,
            "preserved_tokens": [self._chat.decode([token]) for token in specials],
            # By default it also applies min-p, and the temperature last.
            "samplers": ["penalties", "temperature", "top_k", "top_p"],
            # Its -1 for the whole context is refused by some versions, and turns the penalty off in others.
            "repeat_last_n": len(request.ids) + request.max_tokens,
            "return_tokens": True,
            "response_fields": ["tokens", "stop"],
        }

        def read(reply: Any) -> list[int]:
            if not reply["tokens"]:
                raise ValueError("it is empty")
            return self._checked(reply["tokens"])

        url = self._connection.url.rstrip("/").removesuffix("/v1") + "/completion"
        return await self._connection.request(url, self._options | body, read, stream)
