"""Stored files that no longer read as they were written, and what a command does about them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lotinterp.errors import InputError, first_line
from lotinterp.progress import note

MADE_AGAIN = "Repeat the command that made it, which then makes it again."
DELETE_IT = "Delete it, and repeat the command that made it."


class Damaged(InputError):
    def __init__(self, path: Path, cause: str, advice: str = MADE_AGAIN) -> None:
        super().__init__(f"{path} is damaged: {cause.rstrip('.')}. {advice}")
        self.path = path


# Either raises, or returns so that reading continues without the file.
OnDamage = Callable[[Damaged], None]


def refuse(damage: Damaged) -> None:
    raise damage


def remaking(*patterns: str) -> OnDamage:
    """For a command that can make these files again: a damaged one is renamed, so that its work counts as missing."""

    def set_aside(damage: Damaged) -> None:
        if not any(map(damage.path.match, patterns)):
            raise damage
        # Another worker may have come first.
        with suppress(FileNotFoundError):
            kept = damage.path.rename(f"{damage.path}.damaged")
            note(f"{damage.path} is damaged, so its work is done again. It is kept as {kept.name}.")

    return set_aside


def intact[Contents](
    paths: Iterable[Path], read: Callable[[Path], Contents], on_damage: OnDamage
) -> Iterator[tuple[Path, Contents]]:
    """Each file that can be read, in the order of the names, with its contents."""
    for path in sorted(paths):
        try:
            yield path, read(path)
        except Damaged as damage:
            on_damage(damage)
        except FileNotFoundError:
            # Another worker has set it aside since the folder was listed.
            if path.is_symlink():
                raise


@contextmanager
def decoding(path: Path, advice: str = MADE_AGAIN) -> Iterator[None]:
    """A library that trips over the file's bytes does so in many ways. A fault of the machine is no damage."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError | MemoryError) or getattr(error, "errno", None):
            raise
        raise Damaged(path, first_line(error), advice) from error
