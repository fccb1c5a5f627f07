"""Threads for work that is made of many small tensor operations.

torch would share each operation among the cores, and wait for all of them every time. Beside one other busy program,
that takes three times as long as a single core does. Here each lane does whole tasks on one core.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

_MOST_LANES = 4  # more would only queue for Python's lock


def lane_count(device: torch.device) -> int:
    return min(torch.get_num_threads(), _MOST_LANES) if device.type == "cpu" else 1


@contextmanager
def lanes(count: int) -> Iterator[ThreadPoolExecutor]:
    usual, all_started = torch.get_num_threads(), threading.Barrier(count)

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next
        torch.set_num_threads(1)
        all_started.wait()

    with ThreadPoolExecutor(count, "lane") as pool:
        list(pool.map(start, range(count)))
        torch.set_num_threads(usual)  # the setting is each thread's own, but the last one is also that of new threads
        yield pool
