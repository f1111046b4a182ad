"""Reading settings as users write them, with one message for the first mistake."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Annotated, Any, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_core import from_json

from lotinterp.errors import InputError, closest, suggestion

MOST_LAYERS = 1000
_SECRET = re.compile(r"api.?key|hf.?token|password|secret|authorization", re.IGNORECASE)


def comma_separated(value: Any, stays_whole: Callable[[str], bool] = lambda _: False) -> Any:
    items = [value] if isinstance(value, str | int | os.PathLike) else value
    if isinstance(items, Mapping) or not hasattr(items, "__iter__"):
        return value
    items = [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]
    split = [item.split(",") if isinstance(item, str) and not stays_whole(item) else [item] for item in items]
    flat = [part.strip() if isinstance(part, str) else part for parts in split for part in parts]
    return [part for part in flat if part != ""]


def _with_ranges(value: Any) -> Any:
    items = comma_separated(value)
    if not isinstance(items, list):
        return items
    numbers: list[Any] = []
    for item in items:
        span = re.fullmatch(r"(\d+) ?- ?(\d+)", str(item))
        if span and not int(span[1]) <= int(span[2]) < MOST_LAYERS:
            raise ValueError(f"a range must rise and end below {MOST_LAYERS}")
        numbers += range(int(span[1]), int(span[2]) + 1) if span else [item]
        if isinstance(item, bool) or len(numbers) > MOST_LAYERS:
            raise ValueError(f"give at most {MOST_LAYERS} whole numbers")
    return numbers


def parsed_options(options: dict[str, Any]) -> dict[str, Any]:
    """A flag's value arrives as text, and is read as JSON where it is that."""
    parsed = {}
    for name, value in options.items():
        with suppress(ValueError, TypeError):
            value = from_json({"True": "true", "False": "false"}.get(value, value))
        parsed[name.replace("-", "_")] = value
    if secret := next(filter(_SECRET.search, _keys_within(parsed)), None):
        raise InputError(f"engine_options are saved with the run, so {secret} belongs in an environment variable.")
    return parsed


def server_address(url: str) -> str:
    """It is saved with the run and shown in messages, so it must hold no key."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "@" not in parts.netloc and not parts.query:
            return url
    raise InputError(
        "A server's address must be http(s)://HOST/PATH, with no key in it. The key belongs in OPENAI_API_KEY."
    )


def _keys_within(table: Any) -> Iterator[str]:
    for key, value in table.items() if isinstance(table, dict) else ():
        yield str(key)
        yield from _keys_within(value)


Names = Annotated[list[str], BeforeValidator(comma_separated)]
# A folder's name may hold a comma.
NamesOrPaths = Annotated[list[str], BeforeValidator(lambda value: comma_separated(value, os.path.exists))]
Address = Annotated[str, AfterValidator(server_address)]
Numbers = Annotated[list[int], BeforeValidator(_with_ranges)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _plain_value(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        # Pydantic would count true as 1.
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError("this setting is no switch")
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str = "") -> Self:
        """Validate, with one message for the first mistake."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InputError(f"{source}{': ' if source else ''}{cls.explain(error)}") from error

    @classmethod
    def explain(cls, error: ValidationError) -> str:
        mistake = error.errors()[0]
        parts = [part for part in mistake["loc"] if isinstance(part, str)]
        if mistake["type"] == "extra_forbidden":
            return f"unknown setting {'.'.join(parts)!r}. {cls._advice('.'.join(parts[:-1]), parts[-1])}"
        # Pydantic adds the member of a union to the place.
        name = ".".join(part for part in parts if part not in ("str", "list[str]"))
        if isinstance(cause := mistake.get("ctx", {}).get("error"), InputError):
            return str(cause)
        if mistake["type"] == "missing" and isinstance(mistake["loc"][-1], str):
            return f"the setting {name!r} is required."
        return f"{name} cannot be {mistake['input']!r:.80}: {mistake['msg'].removeprefix('Value error, ')}."

    @classmethod
    def _advice(cls, section: str, name: str) -> str:
        """The setting that was meant: the one with the nearest name, and of equals the one in this section."""
        own = cls.names_in(section)
        sections = ["", *(other for other in cls.model_fields if cls.names_in(other))]
        homes = {known: other for other in reversed(sections) for known in cls.names_in(other)}
        homes |= dict.fromkeys(own, section)
        if not (meant := closest(name, homes)):
            return suggestion(name, own)
        if section and not homes[meant]:
            return f"Did you mean {meant!r}, above the first section?"
        return f"Did you mean {f'{homes[meant]}.{meant}'.removeprefix('.')!r}?"

    @classmethod
    def names_in(cls, section: str) -> list[str]:
        """The settings of a section, or with "" those of the top level."""
        field = cls.model_fields.get(section)
        return list(getattr(field.annotation if field else cls, "model_fields", []))

    def given(self) -> dict[str, Any]:
        """Only what the user set."""
        return self.model_dump(exclude_unset=True)


def sort_settings(values: Mapping[str, Any], *sections: type[Settings]) -> list[dict[str, Any]]:
    """Share flat keyword arguments out among the sections that declare them."""
    known = [name for section in sections for name in section.model_fields]
    for name in values:
        if name not in known:
            raise InputError(f"Unknown setting {name!r}. {suggestion(name, known)}")
    return [{k: v for k, v in values.items() if k in section.model_fields} for section in sections]
