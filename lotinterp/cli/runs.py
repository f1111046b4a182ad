"""The commands that look after runs."""

from pathlib import Path

import lotinterp as lot
from lotinterp.cli.flags import app


@app.command
def status(run: Path, /) -> None:
    """Show what is done, missing or damaged, and the next command. Nothing is changed.

    Args:
        run: The run's folder.
    """
    print(lot.status(run))


@app.command
def merge(runs: list[Path], /, *, out: Path) -> None:
    """Copy the traces, activations and scores of runs that were made apart into one.

    Args:
        runs: The runs' folders. They stay as they are.
        out: The run that receives them: a new one, or one of these.
    """
    print(lot.merge_runs(runs, out))
