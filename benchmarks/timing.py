"""How work is timed."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence

Figures = Iterator[tuple[str, float]]
"""Names with their values, which are milliseconds unless the name has a unit."""

SLIDER, FIRST_ESTIMATE = "Slider move to the final slice", "Slider move to the first estimate"
_MOST_REPEATS, _ENOUGH_SECONDS = 25, 4.0
# A child's peak starts at its parent's size, so a small process stands between.
_PRINT_PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def median_ms(work: Callable[[], object]) -> float:
    """Quick work is repeated up to 25 times. What takes four seconds runs once."""
    seconds: list[float] = []
    while len(seconds) < _MOST_REPEATS and sum(seconds) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return 1000 * statistics.median(seconds)


def peak_mb(command: Sequence[object]) -> float:
    """A process' most memory at once, on Linux."""
    return int(subprocess.check_output([sys.executable, "-c", _PRINT_PEAK, *map(str, command)])) * 1024 / 1e6
