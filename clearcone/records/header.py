"""Who, what, when and where a scan is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from clearcone.digests import digest

# By patient position: where a slice's rows, its columns and the series run to, as seen from the foot of the couch.
ORIENTATION_BY_POSITION = {
    "HFS": "LPS", "HFP": "RAS", "HFDL": "ALS", "HFDR": "PRS", "FFS": "RPI", "FFP": "LAI", "FFDL": "PLI", "FFDR": "ARI",
}  # fmt: skip


class Kind(StrEnum):
    CT = "CT"
    CBCT = "CBCT"
    SYNTHETIC_CT = "synthetic CT"
    MR = "MR"


@dataclass(frozen=True, kw_only=True)
class Header:
    """What a scan's files say about it. An image file says nothing, which leaves every field empty."""

    modality: str = ""
    kind: Kind | None = None  # a CBCT's modality is CT too, and not every header tells the two apart
    acquired: datetime | None = None
    series_uid: str = ""
    series_number: str = ""
    series_description: str = field(default="", repr=False)
    machine: str = ""
    protocol: str = field(default="", repr=False)
    identity: Mapping[str, str] = field(default_factory=dict, repr=False)  # what an export keeps, by DICOM keyword
    encoded_identity: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # its text, as the files spell it
    character_set: tuple[str, ...] = ()
    uneven_spacing: str = ""  # where the files' slices lie unevenly, if the image was resampled for that reason
    widest_gap_mm: float = 0.0  # between those slices

    @property
    def caption(self) -> str:
        """What tells one patient's scans apart, and names nobody."""
        parts = (
            self.series_number and f"series {self.series_number}",
            self.acquired and f"{self.acquired:%Y-%m-%d %H:%M}",
        )
        return ", ".join(part for part in parts if part)

    @property
    def series_digest(self) -> str:
        """Stands for the series in a file that is not to lead back to it."""
        return self.series_uid and digest(self.series_uid)

    @property
    def patient_id(self) -> str:
        return self.identity.get("PatientID", "")

    @property
    def patient_id_issuer(self) -> str:
        return self.identity.get("IssuerOfPatientID", "")

    @property
    def study_uid(self) -> str:
        return self.identity.get("StudyInstanceUID", "")

    @property
    def frame_of_reference_uid(self) -> str:
        return self.identity.get("FrameOfReferenceUID", "")

    @property
    def patient_position(self) -> str:
        """DICOM's term, such as HFS for head first, supine."""
        return self.identity.get("PatientPosition", "")
