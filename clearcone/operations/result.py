"""What every operation on a patient returns."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from clearcone.files import atomic, check_is_new

Figures = dict[str, Any]


class Result(ABC):
    @property
    @abstractmethod
    def figures(self) -> Figures:
        """Its numbers and sentences, as JSON can hold them."""

    def write(self, folder: Path | str) -> None:
        """Write its files into a new folder, whole or not at all."""
        check_is_new(Path(folder))
        with atomic(Path(folder)) as draft:
            draft.mkdir()
            self._write_files(draft)

    @abstractmethod
    def _write_files(self, folder: Path) -> None: ...
