"""Showing the settings that a function takes as `**settings` in its signature and its docstring."""

import inspect
import textwrap
from annotationlib import Format
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

from pydantic.fields import FieldInfo

from lotinterp.settings.parsing import Role, Settings

_WIDTH = 116


def _accepted_type(kind: Any, field: FieldInfo) -> Any:
    """The declared type, with the other forms that parsing accepts."""
    if Role.USER_OBJECTS in field.metadata:
        return Any
    if get_origin(kind) is list:
        (item,) = get_args(kind)
        item = item | Path if Role.PATH in field.metadata else item
        return Sequence[item] | item | str  # type: ignore[valid-type]
    if get_origin(kind) is dict:
        return Mapping[get_args(kind)]  # type: ignore[misc]
    return kind | Path if Role.PATH in field.metadata else kind


def takes_settings[Function: Callable[..., Any]](
    *sections: type[Settings], inherited: bool = False, skip: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Replace `**settings` by these sections' settings, for `help()`, completion and the generated type stub.

    With `inherited`, an omitted setting keeps the run's or the study's value, so its default is shown as `...`.
    """

    def decorate(function: Function) -> Function:
        # A method may name its class, which does not exist yet.
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        fields = {name: field for section in sections for name, field in section.model_fields.items()}
        fields = {name: field for name, field in fields.items() if name not in {*skip, *signature.parameters}}
        types = {name: kind for section in sections for name, kind in get_type_hints(section).items()}
        keywords = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=... if inherited else field.default,
                annotation=_accepted_type(types[name], field),
            )
            for name, field in fields.items()
        ]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])  # type: ignore[attr-defined]
        function.setting_sections = sections  # type: ignore[attr-defined]
        lines = [
            textwrap.fill(f"{name}: {field.description}", _WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)
            for name, field in fields.items()
        ]
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), *lines])
        return function

    return decorate
