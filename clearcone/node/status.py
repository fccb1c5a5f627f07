"""What the node last found for a patient, as it is stored beside their files."""

from datetime import datetime
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel, ValidationError

from clearcone.config import write_json
from clearcone.course.results import Verdict
from clearcone.node.store import Patient

_NAME = "status.json"


class Reviewed(BaseModel):
    series_uid: str
    folder: str  # in its plan's review
    acquired: datetime | None
    verdict: Verdict
    reasons: list[str]


class PlanStatus(BaseModel):
    label: str
    folder: str  # among the patient's reviews
    made_from: str  # a digest of the files, or nothing if some of them could not be reviewed
    fractions: list[Reviewed]  # in order of time
    gaps: list[str]


class Pending(BaseModel):
    """A scan that has no review."""

    caption: str
    acquired: datetime | None
    why: str
    lacks: list[str] = []  # a sentence for each
    lacks_slices: bool = False
    has_failed: bool = False


class Status(BaseModel):
    facts: dict[str, str] = {}  # who the patient is
    plans: list[PlanStatus] = []
    pending: list[Pending] = []
    notes: list[str] = []
    taken_as_whole: list[str] = []  # digests of the scans that the node has waited out
    saw_changes_up_to: float = 0  # like the next two, in seconds since 1970
    looked_at: float = 0
    look_again_at: float | None = None
    is_being_reviewed: bool = False
    has_unsent_results: bool = False
    why_unsent: str = ""

    @classmethod
    def of(cls, patient: Patient) -> "Status":
        """It follows from the patient's other files, so one that is lost or damaged is made anew."""
        path = patient.folder / _NAME
        try:
            about = path.stat()
            return _read(path, about.st_ino, about.st_mtime_ns)
        except (FileNotFoundError, ValidationError):
            return cls()

    def save(self, patient: Patient, **changes: object) -> None:
        write_json(patient.folder / _NAME, self.model_copy(update=changes).model_dump(mode="json"))


@lru_cache(10_000)  # the worker asks for every patient's each second
def _read(path: Path, *_version: int) -> Status:
    return Status.model_validate_json(path.read_bytes())
