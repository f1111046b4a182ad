"""Telling linear time from quadratic, whatever else the process and the machine are doing."""

from time import process_time
from timeit import timeit

_ATTEMPTS, _ALLOWED_SECONDS = 3, 0.1


def grows_linearly(work, small, large):
    """Whether `work(large)` takes under twice the CPU time that `work(small)` predicts.

    Noise only adds time, so one good attempt is enough. `timeit` turns off the garbage collector, whose pauses
    depend on the objects of earlier tests.
    """

    def seconds(size):
        return timeit(lambda: work(size), timer=process_time, number=1)

    return any(seconds(large) < 2 * large / small * seconds(small) + _ALLOWED_SECONDS for _ in range(_ATTEMPTS))
