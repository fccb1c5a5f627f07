"""Work side by side. numpy, scipy, SimpleITK and torch let go of Python's lock, so threads use every core."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MOST_THREADS = 4  # more would only queue for Python's lock


def beside(work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Future[Result]:
    """Start the work, while the caller goes on with its own."""
    pool = ThreadPoolExecutor(1, "beside")
    future = pool.submit(work, *args, **kwargs)
    pool.shutdown(wait=False)
    return future


def parallel_map(work: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS), "map") as pool:
        return list(pool.map(work, *arguments))
