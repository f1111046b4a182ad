"""The probe scores that a run keeps for its report."""

import pandas as pd

from lotinterp.damage import intact
from lotinterp.hashing import digest
from lotinterp.run.folder import Run
from lotinterp.run.parts import read_part, write_part


def save_probe_scores(run: Run, question: object, scores: pd.DataFrame) -> None:
    """Keep these scores in the place of any earlier answer to the same `question`."""
    folder, key = run.path / "scores" / "probes", digest(question)
    # The name changes with the contents, which is how a report knows that it is out of date.
    path = folder / f"{key}-{digest(scores.to_json())}.parquet"
    write_part(path, scores)
    for earlier in set(folder.glob(f"{key}-*.parquet")) - {path}:
        earlier.unlink(missing_ok=True)


def saved_probe_scores(run: Run) -> list[pd.DataFrame]:
    return [scores for _, scores in intact(run.path.glob("scores/probes/*.parquet"), read_part, run.on_damage)]


def traces_digest(traces: pd.DataFrame) -> str:
    """Tells whether scores are of the traces that a run now has."""
    return digest(sorted(traces["trace_id"]))
