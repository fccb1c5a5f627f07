"""Writes a made-up course as a planning system would export it, for the demo and for checks with a known answer."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.uid import CTImageStorage, generate_uid

from clearcone.dosimetry.engine import DoseEngine
from clearcone.formats.dicom.dose_writing import write_dose
from clearcone.formats.dicom.objects import dated, series_attributes
from clearcone.formats.dicom.plan_writing import write_plan
from clearcone.formats.dicom.spatial_registration_writing import write_spatial_registration
from clearcone.formats.dicom.structure_set_writing import write_structure_set
from clearcone.formats.dicom.writing import WrittenSeries, write_slices
from clearcone.records.body import body_mask
from clearcone.records.contours import Roi
from clearcone.records.density_table import DEFAULT_TABLE
from clearcone.records.dose import Dose
from clearcone.records.geometry import corners_mm
from clearcone.records.header import Header
from clearcone.records.masks import box_around
from clearcone.records.plan import Bank, Beam, Plan
from clearcone.records.rasterising import outlines_of
from clearcone.records.scan import Scan
from clearcone.registration.resampling import on_grid_of, upright_grid

_PLANNED_ON, _DAYS_APART = datetime(2025, 3, 3, 9, 30), 7
_FRACTIONS, _PRESCRIPTION_GY = 5, 40.0
_LEAF_EDGES_MM, _PENUMBRA_MM = np.arange(-100.0, 101, 5), 7.0
_CIRCLE = np.stack([np.cos(angles := np.linspace(0, 2 * np.pi, 60, endpoint=False)), np.sin(angles)], 1)


class SimulatedExport:
    """`ct` is int16 HU, with its axes along the patient's."""

    def __init__(self, folder: Path, ct: sitk.Image, patient_id: str = "PHANTOM", position: str = "HFS") -> None:
        self.folder, self.ct, self._fraction_count = folder, ct, 0
        self._patient = {"PatientName": "Phantom^Simulated", "PatientID": patient_id, "PatientPosition": position}
        self._series = self._write_scan(ct, "Planning CT", _PLANNED_ON, generate_uid())
        self._structure_set_uid = ""

    def ball(self, number: int, name: str, kind: str, centre_mm: Sequence[float], radius_mm: float) -> Roi:
        heights_mm = self.ct.GetOrigin()[2] + self.ct.GetSpacing()[2] * np.arange(self.ct.GetDepth())
        outlines = (
            np.insert(_CIRCLE * np.sqrt(squared) + centre_mm[:2], 2, height_mm, axis=1)
            for height_mm in heights_mm
            if (squared := radius_mm**2 - (height_mm - centre_mm[2]) ** 2) > 0
        )
        return Roi(number, name, tuple(outlines), kind, (255, 0, 0))

    def body(self, number: int) -> Roi:
        mask = body_mask(sitk.GetArrayViewFromImage(self.ct), self.ct.GetSpacing()[1::-1])
        return Roi(number, "Body", outlines_of(on_grid_of(self.ct, mask.astype(np.float32))), "EXTERNAL", (0, 200, 0))

    def add_structures(self, rois: Sequence[Roi]) -> None:
        path = self.folder / "structures.dcm"
        self._structure_set_uid = write_structure_set(rois, self._series, path, "Structures", "Planning")

    def add_plan(self, beams: Sequence[Beam], voxel_mm: float = 2.5) -> Plan:
        """With its dose, scaled to give the prescription at the first beam's isocentre."""
        hu = sitk.GetArrayViewFromImage(self.ct)
        body = body_mask(hu, self.ct.GetSpacing()[1::-1])
        grid = upright_grid(corners_mm(self.ct[box_around(body, 3)[::-1]]), voxel_mm)
        plan = Plan(
            uid=generate_uid(),
            label="Simulated",
            header=self._series.header,
            structure_set_uid=self._structure_set_uid,
            fraction_count=_FRACTIONS,
            patient_position=self._patient["PatientPosition"],
            prescription_gy=_PRESCRIPTION_GY,
            beams=tuple(beams),
        )
        if not plan.unmodelled:
            dose = DoseEngine(plan, grid)(on_grid_of(self.ct, (DEFAULT_TABLE(hu) * body).astype(np.float32)))
            scale = _PRESCRIPTION_GY / dose.EvaluateAtPhysicalPoint(beams[0].isocentre_mm.tolist())
            plan = replace(plan, beams=tuple(replace(beam, meterset=beam.meterset * scale) for beam in beams))
            write_dose(Dose(dose * scale, plan.header, plan.uid), plan, self.folder / "dose.dcm", "Plan")
        write_plan(plan, self.folder / "plan.dcm")
        return plan

    def add_fraction(
        self, cbct: sitk.Image, to_plan: sitk.Transform | None = None, *, shares_frame: bool = False
    ) -> Path:
        """`to_plan` goes into a REG object. Returns the folder of the CBCT."""
        self._fraction_count += 1
        name, when = f"CBCT {self._fraction_count}", _PLANNED_ON + timedelta(_DAYS_APART * self._fraction_count)
        series = self._write_scan(
            cbct, name, when, self._series.header.frame_of_reference_uid if shares_frame else generate_uid()
        )
        if to_plan:
            write_spatial_registration(
                self._series, series, to_plan, self.folder / name / "match.dcm", "Match", "ONLINEMATCH"
            )
        return self.folder / name

    def _write_scan(self, image: sitk.Image, name: str, when: datetime, frame_uid: str) -> WrittenSeries:
        header = Header(identity=self._patient | {"FrameOfReferenceUID": frame_uid})
        attributes = series_attributes(header, when, "", {}) | dated(when, "Acquisition", "Content")
        attributes |= {
            "SOPClassUID": CTImageStorage,
            "Modality": "CT",
            "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
            "ScanOptions": "CBCT" if self._fraction_count else "HELIX",
            "SeriesDescription": f"{name}, simulated",
            "SeriesNumber": self._fraction_count + 1,
            **dict.fromkeys(("AcquisitionNumber", "Laterality")),
        }
        self.folder.mkdir(parents=True, exist_ok=True)
        return write_slices(Scan(image, header), attributes, self.folder / name)


def conformal_beam(number: int, centre_mm: Sequence[float], radius_mm: float, gantry_degrees: Sequence[float]) -> Beam:
    """Leaves around a ball: a static field for one angle, and an arc for several."""
    angles = np.resize(gantry_degrees, max(len(gantry_degrees), 2)).astype(float)
    reach_mm = radius_mm + _PENUMBRA_MM
    half_mm = np.sqrt((reach_mm**2 - ((_LEAF_EDGES_MM[1:] + _LEAF_EDGES_MM[:-1]) / 2) ** 2).clip(min=0))
    return Beam(
        number=number,
        name="Arc" if len(gantry_degrees) > 1 else f"Field {gantry_degrees[0]:g}",
        isocentre_mm=np.array(centre_mm, float),
        meterset=100,
        cumulative_weights=np.linspace(0, 1, len(angles)),
        gantry_degrees=angles,
        banks=(
            *(Bank.jaws(axis, -reach_mm, reach_mm) for axis in range(2)),
            Bank(0, np.array([[-half_mm, half_mm]]), _LEAF_EDGES_MM),
        ),
    )
