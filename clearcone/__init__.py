"""ClearCone turns a cone-beam CT into a synthetic CT. The public names load on first use."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from clearcone.errors import InputError
    from clearcone.operations.translate import translate
    from clearcone.formats.reading import read_volume
    from clearcone.formats.writing import write_volume

__version__ = "0.2.0"
__all__ = ["InputError", "read_volume", "translate", "write_volume"]

# Beside any other busy program, OpenMP's long default wait for a thread makes torch fifty times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")

_HOMES = {
    "InputError": "errors",
    "read_volume": "volumes.reading",
    "translate": "pipeline.api",
    "write_volume": "volumes.writing",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
