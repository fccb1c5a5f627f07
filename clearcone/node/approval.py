"""A plan's or a structure set's approval, which planning systems change without giving the object a new UID."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from pydicom import Dataset, uid

APPROVAL_KEYWORDS = frozenset({"ApprovalStatus", "ReviewDate", "ReviewTime", "ReviewerName"})
APPROVED_CLASSES = (uid.RTPlanStorage, uid.RTIonPlanStorage, uid.RTStructureSetStorage)
_STEPS = {"APPROVED": 1, "REJECTED": 2}


@dataclass(frozen=True, order=True)
class Approval:
    """The later is the greater. One without a date is the earliest, as DICOM gives an unapproved object none."""

    day: str
    time: str
    step: int  # decides where the moments do not

    @classmethod
    def of(cls, file: Dataset) -> Self:
        day, time = (re.sub(r"\D", "", str(file.get(keyword) or "")) for keyword in ("ReviewDate", "ReviewTime"))
        return cls(day, day and time.ljust(12, "0"), _STEPS.get(str(file.get("ApprovalStatus")), 0))

    @property
    def is_rejection(self) -> bool:
        return self.step == _STEPS["REJECTED"]

    def is_after(self, moment: datetime | None) -> bool:
        return bool(moment and self.day + self.time > f"{moment:%Y%m%d%H%M%S%f}")
