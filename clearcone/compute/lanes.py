"""Threads for work that is made of many small tensor operations.

torch would share each operation among the cores, and wait for all of them every time. Beside one other busy program,
that takes three times as long as a single core does. Here each lane does whole tasks on cores of its own.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import torch

from clearcone.progress import Progress, silent

Item = TypeVar("Item")
Result = TypeVar("Result")

_LANE = "lane"
_MOST_LANES = 4  # more would only queue for Python's lock
_starting = threading.Lock()


def lane_count(device: torch.device) -> int:
    is_in_lane = threading.current_thread().name.startswith(_LANE)
    return min(torch.get_num_threads(), _MOST_LANES) if device.type == "cpu" and not is_in_lane else 1


@contextmanager
def lanes(count: int, cores_each: int = 1) -> Iterator[ThreadPoolExecutor]:
    all_started = threading.Barrier(count)

    def start(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next
        torch.set_num_threads(cores_each)
        all_started.wait()

    with ThreadPoolExecutor(count, _LANE) as pool:
        with _starting:
            usual = torch.get_num_threads()
            list(pool.map(start, range(count)))
            torch.set_num_threads(usual)  # the setting is each thread's own, but the last one is also new threads'
        yield pool


def in_lanes(
    work: Callable[[Item], Result], items: Sequence[Item], device: torch.device, progress: Progress = silent
) -> list[Result]:
    """Each item's result, without gradients. If `progress` raises, no further item is begun."""
    results: list[Result] = []
    work = torch.inference_mode()(work)
    progress(0.0)
    with ExitStack() as ending:
        if (count := min(lane_count(device), len(items))) > 1:
            pool = ending.enter_context(lanes(count, torch.get_num_threads() // count))
            ending.callback(pool.shutdown, cancel_futures=True)
        for result in pool.map(work, items) if count > 1 else map(work, items):
            results.append(result)
            progress(len(results) / len(items))
    return results
