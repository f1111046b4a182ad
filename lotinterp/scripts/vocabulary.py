"""The token-to-script table, built from the bytes of each token."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from lotinterp.errors import InputError
from lotinterp.scripts.unicode import COMMON, MIXED, PARTIAL, script_of_token

# Byte-level BPE writes a printable byte as itself, and the others as characters from U+0100 on.
_UNPRINTABLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_BYTE_OF_CHARACTER = {0x100 + rank: byte for rank, byte in enumerate(_UNPRINTABLE)}
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
# Reasoning markers such as <think> are added tokens that their tokenizers do not flag as special.
_MARKUP = re.compile(r"<.+>|\[.+\]")
_last_read: dict[bytes, Vocabulary] = {}


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The bytes of every token id, and which ids are special. An id that has no token is special."""

    tokens: list[bytes]
    special: frozenset[int]

    @classmethod
    def of(cls, tokenizer: Any) -> Vocabulary:
        """Read a Hugging Face tokenizer. Decoding its tokens would turn each fragment into U+FFFD."""
        backend = getattr(tokenizer, "backend_tokenizer", None)
        if backend is None:
            raise InputError(f"The tokenizer of {tokenizer.name_or_path} needs a tokenizer.json.")
        # A notebook passes one tokenizer to call after call, and reading it takes half a second.
        if (vocabulary := _last_read.get(key := xxhash.xxh3_128_digest(backend.to_str().encode()))) is None:
            _last_read.clear()
            _last_read[key] = vocabulary = cls._read(backend)
        return vocabulary

    @classmethod
    def _read(cls, backend: Any) -> Vocabulary:
        decoder = json.loads(backend.decoder.__getstate__()) if backend.decoder else {}
        steps = {step.get("type") for step in decoder.get("decoders", [decoder])}
        to_bytes = _byte_level if "ByteLevel" in steps else _sentencepiece
        added = backend.get_added_tokens_decoder()
        pieces = backend.get_vocab(with_added_tokens=False)
        tokens = [b""] * (max([*pieces.values(), *added]) + 1)
        for piece, index in pieces.items():
            tokens[index] = to_bytes(piece)
        for index, token in added.items():
            if not _FALLBACK_BYTE.fullmatch(token.content):
                tokens[index] = token.content.encode() if to_bytes is _byte_level else to_bytes(token.content)
        special = {index for index, data in enumerate(tokens) if not data}
        for index, token in added.items():
            if (token.special or _MARKUP.fullmatch(token.content)) and len(tokens[index]) > 1:
                special.add(index)
        return cls(tokens, frozenset(special))

    def __len__(self) -> int:
        return len(self.tokens)

    def join(self, ids: Any) -> bytes:
        size = len(self.tokens)
        return b"".join([self.tokens[index] for index in ids if index < size])

    @cached_property
    def fingerprint(self) -> str:
        """Equal for tokenizers in which every id means the same bytes."""
        return xxhash.xxh3_64_hexdigest(b"\xff\x00".join(self.tokens))

    @cached_property
    def _labels(self) -> list[str]:
        return [COMMON if i in self.special else script_of_token(data) for i, data in enumerate(self.tokens)]

    @cached_property
    def script_names(self) -> list[str]:
        return sorted({*self._labels, COMMON, MIXED, PARTIAL})

    def script_indices(self, rows: int) -> NDArray[np.int64]:
        """For each of a head's rows, an index into `script_names`. A row that has no token is Common."""
        position = {name: index for index, name in enumerate(self.script_names)}
        labels = self._labels[:rows] + [COMMON] * (rows - len(self))
        return np.array([position[label] for label in labels], dtype=np.int64)


def _byte_level(piece: str) -> bytes:
    try:
        return piece.translate(_BYTE_OF_CHARACTER).encode("latin-1")
    except UnicodeEncodeError:
        return piece.encode()  # DeepSeek keeps markers such as <｜User｜> in the base vocabulary, as text


def _sentencepiece(piece: str) -> bytes:
    if fallback := _FALLBACK_BYTE.fullmatch(piece):
        return bytes.fromhex(fallback[1])
    return piece.replace("▁", " ").encode()
