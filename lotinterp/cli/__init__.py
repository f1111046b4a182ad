"""The command line. Each command hands its flags to the function of the Python API that does the work."""

import gc
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from cyclopts import CycloptsError
from pydantic import ValidationError

from lotinterp.cli import lens, probing, reporting, runs, stages  # noqa: F401  Importing them registers the commands.
from lotinterp.cli.flags import app
from lotinterp.errors import InputError, ServerError, first_line
from lotinterp.settings import Settings

_RESUMES = "Finished work is saved, and the same command goes on from there."


def _fail(message: object, status: int) -> NoReturn:
    print(f"lotinterp: {message}", file=sys.stderr)
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> None:
    # A scheduler's SIGTERM then unwinds like Ctrl-C, and finished work is saved on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Importing torch and transformers makes many objects that stay, and collecting among them costs a second.
    gc.set_threshold(100_000)
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        command(*bound.args, **bound.kwargs)
    except CycloptsError as error:
        _fail(Settings.explain(error.__cause__) if isinstance(error.__cause__, ValidationError) else error, 2)
    except (InputError, PermissionError, NotADirectoryError, FileExistsError) as error:
        _fail(error, 2)
    except OSError as error:
        _fail(f"{first_line(error).rstrip('.')}. {_RESUMES}", 1)
    except ServerError as error:
        _fail(f"{error} {_RESUMES}", 1)
    except KeyboardInterrupt:
        _fail(f"stopped. {_RESUMES}", 1)
