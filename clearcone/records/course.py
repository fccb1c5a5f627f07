"""A patient's treatment: what was planned, and a CBCT for each fraction."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

import SimpleITK as sitk

from clearcone.digests import digest
from clearcone.records.contours import StructureSet
from clearcone.records.dose import Dose
from clearcone.records.header import Header
from clearcone.records.pairing import PatientMatch
from clearcone.records.plan import Plan
from clearcone.records.scan import Scan


class PlacedBy(StrEnum):
    REGISTRATION_OBJECT = "registration_object"
    FRAME_OF_REFERENCE = "frame_of_reference"
    RIGID_MATCH = "rigid_match"

    @property
    def phrase(self) -> str:
        return {
            PlacedBy.REGISTRATION_OBJECT: "its REG object",
            PlacedBy.FRAME_OF_REFERENCE: "the frame of reference that it shares with the planning CT",
            PlacedBy.RIGID_MATCH: "ClearCone's own rigid match of the bones, and not as the couch was moved",
        }[self]


@dataclass(frozen=True, eq=False)
class Placement:
    """Where the patient lay under the beams."""

    by: PlacedBy
    transform: sitk.Transform | None = None  # rigid, from the CBCT to the plan's frame. None until it is matched
    doubt: str = ""
    plan_uid: str = ""  # if its REG object names one


@dataclass(frozen=True, eq=False)
class Fraction:
    """Its voxels are read when they are needed, so a long course takes no more memory than a short one."""

    header: Header
    placement: Placement
    patient_match: PatientMatch
    image_uids: tuple[str, ...] = field(repr=False)
    read: Callable[[], Scan] = field(repr=False)
    not_summed: str = ""  # why the patient was not treated with this plan on that day


@dataclass(frozen=True, eq=False)
class Course:
    planning_ct: Scan
    fractions: tuple[Fraction, ...]  # in order of time
    structures: StructureSet | None = None
    plan: Plan | None = None
    dose: Dose | None = None  # the planning system's
    planning_image_uids: tuple[str, ...] = field(default=(), repr=False)
    notes: tuple[str, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)  # by series UID: why a scan is no fraction of it
    gaps: tuple[str, ...] = ()  # what the plan needs and the export lacks

    @property
    def digest(self) -> str:
        """Stands for the plan on its planning CT, whatever fractions there are."""
        uids = (self.planning_ct.header.series_uid, self.plan and self.plan.uid)
        return digest(repr(uids))
