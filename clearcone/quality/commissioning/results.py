"""What a commissioning finds, scan by scan."""

from dataclasses import dataclass, field

from clearcone.quality.commissioning.phantom_qa import PhantomQa
from clearcone.quality.commissioning.roles import Role
from clearcone.quality.measure import Measure
from clearcone.records.header import Header
from clearcone.records.pictures import Picture
from clearcone.settings import Settings


@dataclass
class ScanResult:
    name: str
    role: Role
    measures: dict[Settings, list[Measure]]
    header: Header
    pictures: list[Picture] = field(default_factory=list)
    phantom: PhantomQa | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def about(self) -> dict[str, str]:
        when = self.header.acquired
        return {
            "machine": self.header.machine,
            "protocol": self.header.protocol,
            "date": f"{when:%Y-%m-%d}" if when else "",
        }


@dataclass
class CheckedScans:
    model: str
    settings: list[Settings]  # the first is the one that is judged
    scans: list[ScanResult] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def judged(self) -> list[tuple[ScanResult, Measure]]:
        return [(scan, measure) for scan in self.scans for measure in scan.measures[self.settings[0]]]

    def missing(self) -> list[str]:
        """What the folder lacked for a full commissioning."""
        names = " ".join(measure.name for _, measure in self.judged())
        needs = {
            "Lesions": "a patient's CBCT",
            "Error against the CT": "a CBCT with a registered CT",
            "Lung nodules": "a thorax CBCT",
            "clean CT": "a clean CT",
            "rods": "a CatPhan scan",
            "plan's high dose": "a CBCT with its plan",
        }
        return [need for name, need in needs.items() if name not in names]
