"""A model by name, folder or object. Its tokenizer and weights load only when they are needed."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lotinterp.formats import FORMATS
from lotinterp.hashing import digest
from lotinterp.models.chat import Chat
from lotinterp.models.format_choice import choose_format
from lotinterp.models.source import ModelSource, locate_base, locate_pinned
from lotinterp.models.wrappers import adapter_suffix
from lotinterp.settings import LoadSettings

if TYPE_CHECKING:
    from lotinterp.models.decoder import Decoder


class Model:
    def __init__(
        self,
        model: Any,
        settings: LoadSettings,
        tokenizer: Any = None,
        revisions: dict[str, str] | None = None,
    ) -> None:
        """`revisions` holds the hub commits that a run has fixed, and receives this model's."""
        self.settings = settings
        self.source: ModelSource | None = None
        # Where the full weights and the tokenizer are. They differ from `source` only for an adapter.
        self._base: ModelSource | None = None
        self._tokenizer_source: ModelSource | None = None
        self._module: Any = None
        self._revisions = {} if revisions is None else revisions
        if isinstance(model, str | Path):
            self.source = source = locate_pinned(str(model), self._revisions, settings.revision)
            self._base = base = locate_base(source, self._revisions)
            self._tokenizer_source = source if source.json("tokenizer_config") else base
            self.name, names = source.name, [source.name, base.name]
            identity = source.identity if base is source else digest(source.identity, base.identity)
            model_type, template = str(base.json("config").get("model_type")), self._tokenizer_source.chat_template()
        else:
            from lotinterp.models import checksum, loading

            self._module = loading.checked_module(model)
            self.name = (self._module.name_or_path or type(self._module).__name__) + adapter_suffix(self._module)
            names, identity = [self.name], checksum.weights_identity(self._module)
        self._given_tokenizer = tokenizer
        if self.source is None or tokenizer is not None:
            model_type, template = self.config.model_type, self.tokenizer.chat_template
            identity = digest(identity, self._vocabulary.fingerprint, template)
        self.identity: str = identity
        self.format_choice = choice = choose_format(names, model_type, template, settings)
        self.format, self.format_name, self.format_reason = choice.format, choice.name, choice.reason
        self.format_is_known = choice.thinks

    def describe_format(self) -> str:
        name = self.format_name if self.format_is_known else f"plain ({self.format_name} after a prefix)"
        return f"Thinking format of {self.name}: {name}, because {self.format_reason}."

    @cached_property
    def tokenizer(self) -> Any:
        from lotinterp.models import loading

        if self._given_tokenizer is None:
            name = self._tokenizer_source.name if self._tokenizer_source else self._module.name_or_path
            return loading.load_tokenizer(name, self._options(self._tokenizer_source))
        if isinstance(self._given_tokenizer, str | Path):
            return loading.load_tokenizer(str(self._given_tokenizer), self._options(None))
        return self._given_tokenizer

    @cached_property
    def config(self) -> Any:
        from lotinterp.models import loading

        return loading.load_config(self._base.name, self._options(self._base)) if self._base else self._module.config

    @cached_property
    def _vocabulary(self) -> Any:
        from lotinterp.scripts.vocabulary import Vocabulary

        return Vocabulary.of(self.tokenizer)

    @cached_property
    def chat(self) -> Chat:
        if self.source and self._base:
            generation = self.source.json("generation_config") or self._base.json("generation_config")
        else:
            generation = vars(self._module.generation_config)
        text_config = self.config.get_text_config()
        ends = [
            generation.get("eos_token_id"),
            getattr(text_config, "eos_token_id", None),
            self.tokenizer.eos_token_id,
        ]
        end_ids = {i for end in ends for i in (end if isinstance(end, list) else [end]) if i is not None}
        context, refusal = _context_length(text_config), self.format_choice.refusal
        return Chat(self.tokenizer, self._vocabulary, self.format, frozenset(end_ids), context, refusal)

    @cached_property
    def plain_chat(self) -> Chat:
        return replace(self.chat, format=FORMATS["plain"])

    @cached_property
    def decoder(self) -> "Decoder":
        from lotinterp.models import adapters, loading
        from lotinterp.models.decoder import Decoder

        if not (self.source and self._base):
            return Decoder(self._module, self.name)
        adapter = adapters.adapter_folder(self.source) if self.source.has_adapter else None
        module = loading.load_module(self._base.name, self.settings, self._options(self._base))
        # transformers itself applies an adapter that lies beside its base.
        if adapter and self._base is not self.source:
            module = adapters.with_adapter(module, adapter, self.name)
        return Decoder(module, self.name)

    @property
    def has_adapter(self) -> bool:
        """Whether its files hold an adapter, which an engine that loads them must apply."""
        return bool(self.source and self.source.has_adapter)

    @cached_property
    def reader(self) -> Model:
        """The model whose activations are captured on this one's traces: itself, unless `capture_model` is set."""
        if (name := self.settings.capture_model) is None:
            return self
        settings = self.settings.model_copy(update={"capture_model": None, "revision": None})
        return Model(name, settings, revisions=self._revisions)

    @property
    def is_quantised(self) -> bool:
        """Whether its files say so."""
        config = self._base.json("config") if self._base else {}
        return any(own.get("quantization_config") for own in (config, config.get("text_config") or {}))

    def check_quantisation(self) -> None:
        """Refuse quantised weights that transformers cannot load here, without reading them."""
        from lotinterp.models.quantisation import prepare_quantised

        if self._base:
            prepare_quantised(self.config, self._base.name, trust_remote_code=self.settings.trust_remote_code)

    def unload(self) -> None:
        """Free the weights, so that the next stage has the device to itself."""
        if self.__dict__.pop("decoder", None) is not None:
            from lotinterp.models.devices import free_memory

            free_memory()

    def _options(self, source: ModelSource | None) -> dict[str, Any]:
        revision = source.revision if source else None
        return {"revision": revision, "trust_remote_code": self.settings.trust_remote_code}


def _context_length(config: Any) -> int:
    declared = getattr(config, "max_position_embeddings", None) or 2**31
    rope = getattr(config, "rope_parameters", None) or {}
    # Qwen's recipe turns on YaRN and leaves max_position_embeddings as it was.
    stretched = (rope.get("factor") or 1) * (rope.get("original_max_position_embeddings") or 0)
    return max(declared, int(stretched)) if rope.get("rope_type") == "yarn" else declared
