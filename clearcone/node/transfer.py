"""Marks in the store that tell which series a sender has not finished."""

import secrets
import time
from pathlib import Path

from clearcone.node.disk import sync
from clearcone.node.store import Patient, name_for

_TRANSFER = "transfer"


def is_unfinished(patient: Patient, series_uid: str) -> bool:
    """Whether a sender is still at this series, or broke off in it."""
    return any(patient.marks.glob(f"{_TRANSFER}-{name_for(series_uid)}-*"))


class Transfer:
    """What one association sends. DICOM marks no end of a series, so this one marks the series that it is in."""

    def __init__(self, open_marks: set[Path]) -> None:
        self._open_marks = open_marks  # those of all associations that have not ended
        self._name, self._began_at = secrets.token_hex(8), time.time()
        self._mark: Path | None = None
        self._lost_a_file = False

    def turn_to(self, patient: Patient, series_uid: str, *, adds_to_it: bool) -> None:
        """A series that is only sent again stays as whole as it was, however that ends."""
        mark = patient.marks / f"{_TRANSFER}-{name_for(series_uid)}-{self._name}"
        if mark != self._mark:
            self.leave(in_order=True)
            self._mark = mark
        if adds_to_it and mark not in self._open_marks:
            self._open_marks.add(mark)
            mark.touch()
            sync(patient.marks)

    def lose_a_file(self) -> None:
        self._lost_a_file = True

    def leave(self, *, in_order: bool) -> None:
        """An orderly end also makes up for the transfers of this series that had broken off before this one began."""
        mark, is_complete = self._mark, in_order and not self._lost_a_file
        self._mark, self._lost_a_file = None, False
        if not mark:
            return
        if is_complete:
            mark.unlink(missing_ok=True)
            for other in set(mark.parent.glob(mark.name.replace(self._name, "*"))) - self._open_marks:
                if other.stat().st_mtime < self._began_at:
                    other.unlink(missing_ok=True)
        elif mark.exists():
            mark.touch()
        self._open_marks.discard(mark)
