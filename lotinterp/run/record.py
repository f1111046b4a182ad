"""What a run remembers of the commands that made it. All but the draws is the `record` table of its study.toml."""

from pydantic import BaseModel

from lotinterp.run.commands import Command
from lotinterp.run.draws import Draw


class Scorer(BaseModel):
    model: str
    identity: str
    # How Distinct decides that two answers are the same.
    equivalence: str | None = None
    folder: str
    threshold: float | None = None
    # The languages that a detector knows.
    languages: list[str] | None = None


class Record(BaseModel):
    format: int
    versions: dict[str, str] = {}
    # The commit of each model from the hub. It stays fixed, so that an update there mixes nothing in.
    revisions: dict[str, str] = {}
    draws: list[Draw] = []
    # By kind of score, the scorer in force.
    scorers: dict[str, Scorer] = {}
    # By what each makes: "study", "traces DRAW" or "activations STORE".
    commands: dict[str, Command] = {}
