"""What a task is: a loader of questions, and a checker of answers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from lotinterp.tasks.verdicts import check_against_gold

type Rows = pd.DataFrame | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Selection:
    """What the user asked of a task. A loader may ignore it, since the rows are filtered again afterwards."""

    languages: Sequence[str] = ()
    # A local copy of the data.
    source: Path | None = None
    difficulties: Sequence[int] = ()
    subjects: Sequence[str] = ()
    per_group: int | None = None
    seed: int = 0


class Task:
    """A set of questions with a checker. Subclass it, and define `name`, `load` and perhaps `check`.

    Attributes:
        name: The value of the column `task`.
        languages: The languages that it has, if they are known before loading.
        group: The column within which `per_group` counts: `difficulty`, `subject` or None.
        kind: For the default checker, `choice`, `number`, `math` or `roles`. By default, each gold's form decides.
        reads: The columns that `check` is given. A verdict is computed again when one of them changes.
    """

    name: str = ""
    languages: Sequence[str] = ()
    group: str | None = None
    kind: str | None = None
    reads: Sequence[str] = ("prompt", "thinking", "answer", "finish", "gold", "input_language")

    def load(self, selection: Selection) -> Rows:
        """A table or dicts with `prompt` and usually `question_id`, `input_language` and `gold`."""
        raise NotImplementedError(f"{type(self).__name__} must define load(self, selection).")

    def check(self, trace: Mapping[str, Any]) -> tuple[str | None, bool] | None:
        """The answer that a trace gives (None if it gives none) and whether it is right, or None for no verdict."""
        return check_against_gold(trace, self.kind)
