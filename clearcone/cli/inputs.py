"""Reads the files and words that a command is given."""

from pathlib import Path
from typing import Any

import clearcone
from clearcone.cli.display import quiet_libraries
from clearcone.errors import Code, InputError
from clearcone.records.header import Kind


def read(path: Path, series: str | None = None, role: Kind | None = None) -> "clearcone.Scan":
    with quiet_libraries():
        return clearcone.read_scan(path, series, role=role)


def read_labels(path: Path | None) -> Any:
    with quiet_libraries():
        return clearcone.read_labels(path) if path else None


def check_is_no_input(output: Path, *inputs: Path | None) -> None:
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise InputError("The output would overwrite the input. Name another.", Code.OUTPUT_EXISTS)


def attributes_in(tags: list[str] | None) -> dict[str, str]:
    return dict(word.partition("=")[::2] for word in tags or [])
