"""Work side by side. numpy, scipy, SimpleITK and torch let go of Python's lock, so threads use every core."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def beside(work: Callable[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Future[Result]:
    """Start the work, while the caller goes on with its own."""
    pool = ThreadPoolExecutor(1, "beside")
    future = pool.submit(work, *args, **kwargs)
    pool.shutdown(wait=False)
    return future
