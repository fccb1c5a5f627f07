"""The page that says which patients need a look, the most urgent first."""

import time
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from clearcone.files import atomic
from clearcone.formats.dicom.header import read_header
from clearcone.formats.dicom.series import dicom_files
from clearcone.node.disk import locked
from clearcone.node.refusals import Refusal, Why, refusal_notes, refusals_of
from clearcone.node.status import PlanStatus, Status
from clearcone.node.store import NodeStore, Patient
from clearcone.node.turned_away import turned_away_from
from clearcone.reports.head import patient_facts
from clearcone.reports.pages import render


class Urgency(StrEnum):
    """From the highest."""

    BEYOND = "beyond"
    UNSURE = "unsure"
    FAILED = "failed"
    WAITING = "waiting"
    WITHIN = "within"
    NO_CBCT = "no CBCT yet"


_RANKS = {urgency: rank for rank, urgency in enumerate(Urgency)}
_LOW_ON_ROOM_GB = 1.0  # a course takes about that


@dataclass(frozen=True)
class Row:
    patient: Patient
    facts: dict[str, str]  # who the patient is
    status: Status
    changed_at: float
    refusals: list[Refusal]

    @property
    def last_arrival(self) -> datetime:
        return datetime.fromtimestamp(self.changed_at)

    @property
    def has_new_files(self) -> bool:
        """Those that the status does not tell of yet."""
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
        return min(found, key=_RANKS.__getitem__, default=Urgency.NO_CBCT)


def write_worklist(store: NodeStore, keep_free_gb: float = 0) -> None:
    with locked(store.patients_folder):  # or it could bring back the name of a patient who is being removed
        rows = [row for patient in store.patients() if (row := _row_of(patient)).facts]
        rows.sort(key=lambda row: row.last_fraction_at, reverse=True)
        rows.sort(key=lambda row: _RANKS[row.urgency])
        counts = Counter(row.urgency for row in rows)
        facts = {urgency[0].upper() + urgency[1:]: str(count) for urgency, count in counts.items()}
        ids = {row.patient: row.facts["Patient ID"] for row in rows}
        page = render(
            "worklist.html",
            facts=facts | {"Free space": f"{store.free_gb:,.0f} GB"},
            rows=rows,
            refusal_notes={row.patient: list(refusal_notes(row.refusals, row.patient, ids, store)) for row in rows},
            turned_away=turned_away_from(store),
            stopped_at=store.stopped.exists() and datetime.fromtimestamp(store.stopped.stat().st_mtime),
            made_at=time.time(),
            is_full=store.free_gb - _LOW_ON_ROOM_GB < keep_free_gb,
        )
        with atomic(store.worklist) as draft:
            draft.write_text(page, "utf-8")


def facts_of(patient: Patient) -> dict[str, str]:
    """Nothing if every file was refused."""
    return next((patient_facts(read_header(file)) for file in dicom_files(patient.received)), {})


def _row_of(patient: Patient) -> Row:
    status, refusals = Status.of(patient), refusals_of(patient)
    facts = status.facts or facts_of(patient) or next((one.facts for one in refusals if one.facts), {})
    return Row(patient, facts, status, patient.changed_at, refusals)


def _time(moment: datetime | None) -> datetime:
    return moment or datetime.min
