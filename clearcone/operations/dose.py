"""A plan's dose on one scan."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from clearcone.dosimetry.cautions import beam_cautions, dose_cautions, placement_cautions
from clearcone.dosimetry.engine import DoseEngine
from clearcone.dosimetry.medium import DoseMedium, drawn_hu
from clearcone.errors import Code, InputError
from clearcone.files import atomic
from clearcone.formats.dicom.dose_writing import write_dose
from clearcone.formats.dicom.plan import read_plan
from clearcone.formats.site import Site
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES, image_suffix
from clearcone.formats.writing import write_volume
from clearcone.operations.options import ScanOrImage
from clearcone.operations.result import Figures, Result
from clearcone.progress import Progress, part_of, silent
from clearcone.records.dose import Dose
from clearcone.records.geometry import AxialView, corners_mm
from clearcone.records.header import Header, Kind
from clearcone.records.pairing import check_plan_fits
from clearcone.records.plan import Plan
from clearcone.records.scan import Scan
from clearcone.registration.resampling import in_hu, upright_grid

_SPACINGS_MM = (0.5, 10.0)
_NOTABLE_COUCH_CC = 1.0
_RAW_CBCT = "The scan is a CBCT as it was scanned, whose wrong HU can put the dose off by many percent. Translate it."


@dataclass(frozen=True, eq=False)
class Calculation(Result):
    dose: Dose
    plan: Plan
    notes: list[str]

    @property
    def image(self) -> sitk.Image:
        """In Gy, for the whole course."""
        return self.dose.image

    @property
    def figures(self) -> Figures:
        highest_gy = float(sitk.GetArrayViewFromImage(self.image).max())
        return {
            "plan": self.plan.label,
            "fractions": self.plan.fraction_count,
            "max_gy": highest_gy,
            "notes": self.notes,
        }

    def save(self, path: Path | str) -> None:
        """Write an image file, or for `.dcm` an RT Dose."""
        check_dose_output(path := Path(path))
        if image_suffix(path):
            write_volume(self.image, path)
            return
        with atomic(path) as draft:
            write_dose(self.dose, self.plan, draft, "ClearCone's own dose, not for treatment")

    def _write_files(self, folder: Path) -> None:
        self.save(folder / "dose.nii.gz")
        self.save(folder / "rtdose.dcm")


def check_dose_output(path: Path) -> None:
    if path.is_dir() or (path.suffix.lower() != ".dcm" and image_suffix(path) not in SINGLE_FILE_SUFFIXES):
        raise InputError(
            f"Cannot write {path.name}: name a file that ends in {', '.join(SINGLE_FILE_SUFFIXES)} or .dcm."
        )


def dose(
    scan: ScanOrImage,
    plan: Plan | Path | str,
    *,
    site: Site | Path | str | None = None,
    same_patient: bool = False,
    hu_offset: float | None = None,
    spacing_mm: float | None = None,
    keep_couch: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Calculation:
    """Calculate the whole course's dose of a photon plan. A scan that is not DICOM is taken to lie in the plan's frame.

    The dose has the scan's grid, or with `spacing_mm` an upright one of cubes.
    """
    scan, site, plan = Scan.of(scan), Site.of(site), plan if isinstance(plan, Plan) else read_plan(plan)
    if plan.unmodelled:
        raise InputError(plan.unmodelled)
    if spacing_mm is not None and not _SPACINGS_MM[0] <= spacing_mm <= _SPACINGS_MM[1]:
        cause = f"The spacing must be from {_SPACINGS_MM[0]:g} to {_SPACINGS_MM[1]:g} mm, not {spacing_mm:g}."
        raise InputError(cause, Code.BAD_SETTING)
    if scan.header.kind is Kind.MR:
        raise InputError("The scan is MR, which has no densities. Give a CT.", Code.WRONG_KIND_OF_SCAN)
    if len(AxialView(scan.image).voxels) < 2:
        raise InputError("The scan has one slice, and a dose needs a volume.")
    notes = [*check_plan_fits(scan.header, plan.header, same_patient=same_patient), *plan.cautions]
    notes += [_RAW_CBCT] * (scan.header.kind is Kind.CBCT)
    drawn = drawn_hu(scan.image, hu_offset)
    hu, keep_couch = (in_hu(scan, hu_offset), keep_couch) if drawn is None else (drawn, True)
    medium = DoseMedium.of(hu, site.density_table, plan.patient_position, keep_couch=keep_couch)
    notes += placement_cautions(plan, medium.body)
    if medium.couch_cc > _NOTABLE_COUCH_CC:
        notes.append(
            f"What lies under the patient, {medium.couch_cc:.0f} g, was taken for the CT's couch and left out."
        )
    grid = medium.density if spacing_mm is None else upright_grid(corners_mm(medium.density), spacing_mm)
    progress(0.2)
    gray = DoseEngine(plan, grid, site.beams, device)(medium.density, part_of(progress, 0.3, 1))
    gray = sitk.Mask(gray, sitk.Resample(medium.matter, gray, interpolator=sitk.sitkNearestNeighbor))
    if not np.any(sitk.GetArrayViewFromImage(gray)):
        raise InputError("The plan's beams miss the patient in this scan. Does it lie in the plan's frame?")
    notes += [*dose_cautions(gray, medium, plan), *beam_cautions(plan, site.beams)]
    return Calculation(Dose(gray, _header_for(scan.header, plan.header), plan.uid), plan, notes)


def _header_for(scan: Header, plan: Header) -> Header:
    """The plan's, so that the dose can be imported beside it. Not every plan states its frame of reference."""
    frame = plan.frame_of_reference_uid or scan.frame_of_reference_uid
    return replace(plan, identity={**plan.identity, "FrameOfReferenceUID": frame})
