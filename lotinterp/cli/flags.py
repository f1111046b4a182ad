"""The application, and the groups of flags that its commands share."""

from typing import Annotated, Any

from cyclopts import App, Parameter

import lotinterp as lot
from lotinterp.errors import InputError
from lotinterp.settings import (
    AnalysisSettings,
    CaptureSettings,
    ClusterSettings,
    EngineSettings,
    GenerateSettings,
    LoadSettings,
    QuestionSettings,
    ScoreSettings,
    Settings,
    StudySettings,
)

app = App(
    name="lotinterp",
    help="Study the language a reasoning model thinks in.",
    version=lot.__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
)

StudyFlags = Annotated[StudySettings | None, Parameter(name="*", group="Study")]
QuestionFlags = Annotated[QuestionSettings | None, Parameter(name="*", group="Questions")]
LoadFlags = Annotated[LoadSettings | None, Parameter(name="*", group="Loading")]
GenerateFlags = Annotated[GenerateSettings | None, Parameter(name="*", group="Generation")]
EngineFlags = Annotated[EngineSettings | None, Parameter(name="*", group="Engine")]
CaptureFlags = Annotated[CaptureSettings | None, Parameter(name="*", group="Capture")]
ClusterFlags = Annotated[ClusterSettings | None, Parameter(name="*", group="Cluster")]
ScoreFlags = Annotated[ScoreSettings | None, Parameter(name="*", group="Scoring")]
AnalysisFlags = Annotated[AnalysisSettings | None, Parameter(name="*", group="Analysis")]


def pairs(flag: str, texts: list[str] | None) -> dict[str, str]:
    if wrong := [text for text in texts or [] if "=" not in text]:
        raise InputError(f"{flag} takes NAME=VALUE, not {wrong[0]!r}.")
    return dict(text.split("=", 1) for text in texts or [])


def given(*sections: Settings | None) -> dict[str, Any]:
    return {name: value for section in sections if section for name, value in section.given().items()}
