"""A patient's row of the worklist, and how urgent it is."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Self

from clearcone.formats.dicom.header import read_header
from clearcone.formats.dicom.series import dicom_files
from clearcone.node.refusals import Refusal, Why, refusals_of
from clearcone.node.status import PlanStatus, Status
from clearcone.node.store import Patient
from clearcone.reports.head import patient_facts


class Urgency(StrEnum):
    """From the highest."""

    BEYOND = "beyond"
    UNSURE = "unsure"
    FAILED = "failed"
    WAITING = "waiting"
    WITHIN = "within"
    NO_CBCT = "no CBCT yet"


RANKS = {urgency: rank for rank, urgency in enumerate(Urgency)}


@dataclass(frozen=True)
class Row:
    patient: Patient
    facts: dict[str, str]  # who the patient is
    status: Status
    changed_at: float
    refusals: list[Refusal]

    @classmethod
    def of(cls, patient: Patient) -> Self:
        status, refusals = Status.of(patient), refusals_of(patient)
        facts = status.facts or facts_of(patient) or next((one.facts for one in refusals if one.facts), {})
        return cls(patient, facts, status, patient.changed_at, refusals)

    @property
    def last_arrival(self) -> datetime:
        return datetime.fromtimestamp(self.changed_at)

    @property
    def has_new_files(self) -> bool:
        """Whether files have come that the status does not tell of yet."""
        are_in_hand = self.status.is_being_reviewed and self.changed_at <= self.status.looked_at
        return not are_in_hand and self.changed_at != self.status.saw_changes_up_to

    @property
    def plans(self) -> list[PlanStatus]:
        """The latest first."""
        return sorted(self.status.plans, key=lambda plan: _time(plan.fractions[-1].acquired), reverse=True)

    def is_current(self, plan: PlanStatus) -> bool:
        """A plan is over once another has begun on a later day. Two sites that are treated side by side both count."""
        last = plan.fractions[-1].acquired
        return not last or all(_time(other.fractions[0].acquired).date() <= last.date() for other in self.status.plans)

    @property
    def last_fraction_at(self) -> datetime:
        return _time(self.plans[0].fractions[-1].acquired if self.plans else None)

    @property
    def urgency(self) -> Urgency:
        """A scan without a review counts until a later one has been reviewed."""
        found = [Urgency(plan.fractions[-1].verdict) for plan in self.plans if self.is_current(plan)]
        recent = [one for one in self.status.pending if (one.acquired or datetime.max) >= self.last_fraction_at]
        found += [Urgency.FAILED if one.has_failed else Urgency.WAITING for one in recent]
        misplaced = (one.at for one in self.refusals if one.why is Why.KEPT_UNDER_ANOTHER_ID)
        if self.has_new_files or any(at >= self.last_fraction_at for at in misplaced):
            found.append(Urgency.WAITING)
        return min(found, key=RANKS.__getitem__, default=Urgency.NO_CBCT)


def facts_of(patient: Patient) -> dict[str, str]:
    """Who the patient is, or nothing if every file was refused."""
    return next((patient_facts(read_header(file)) for file in dicom_files(patient.received)), {})


def _time(moment: datetime | None) -> datetime:
    return moment or datetime.min
