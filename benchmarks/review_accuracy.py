"""Reviews simulated CBCTs of a real CT under an arc, and prints each beside the true anatomy's dose.

python -m benchmarks.review_accuracy CT X,Y,Z FOLDER unchanged unchanged lost5 lost10 gas lobe shift
"""

import sys
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import clearcone
from benchmarks.changed_patients import Patient
from clearcone.course.simulated import SimulatedExport, conformal_beam
from clearcone.course.structure_doses import StructureDose, shapes_of, structure_change
from clearcone.dosimetry.engine import DoseEngine
from clearcone.dosimetry.gamma import gamma, pass_percent
from clearcone.formats.dicom.dose import read_dose
from clearcone.records.body import body_mask
from clearcone.records.density_table import DEFAULT_TABLE
from clearcone.registration.resampling import on_grid_of
from clearcone.synthesis.stack import Hu

TARGET_RADIUS_MM, SHIFT_MM = 20.0, (3.0, -4.0, 0.0)
POINTS = ("mean", "d95", "d2")


def main(path: str, target: str, folder: Path, changes: list[str]) -> None:
    patient = Patient(path, [float(mm) for mm in target.split(",")])
    shifts = [sitk.TranslationTransform(3, SHIFT_MM if change == "shift" else (0, 0, 0)) for change in changes]
    truths = [patient.changes[change]() for change in changes]
    if not (folder / "export").exists():
        export, centre_mm = SimulatedExport(folder / "export", patient.ct), patient.target_mm.tolist()
        export.add_structures([export.body(1), export.ball(2, "PTV", "PTV", centre_mm, TARGET_RADIUS_MM)])
        export.add_plan([conformal_beam(1, centre_mm, TARGET_RADIUS_MM, np.linspace(181, 539, 178).tolist())])
        for seed, (hu, shift) in enumerate(zip(truths, shifts, strict=True)):
            export.add_fraction(patient.cbct(hu, seed + sum(patient.hu.shape)), shift)
    course = clearcone.read_course(folder / "export")
    review = clearcone.review(course, folder / "review")
    assert course.plan and course.dose and not review.left_out, review.left_out
    planned, engine = course.dose.image, DoseEngine(course.plan, course.dose.image)
    ptv, shares = next(one for one in shapes_of(course.structures, course.planning_ct)[0].items() if one[0].is_target)

    def placed(image: sitk.Image, shift: sitk.Transform) -> sitk.Image:
        moved = sitk.Image(image)
        moved.SetOrigin(shift.TransformPoint(image.GetOrigin()))
        return moved

    def dose_on(hu: Hu, body: Hu, shift: sitk.Transform) -> sitk.Image:
        return engine(placed(on_grid_of(patient.ct, (DEFAULT_TABLE(hu) * body).astype(np.float32)), shift))

    for change, hu, shift, fraction, result in zip(
        changes, truths, shifts, course.fractions, review.fractions, strict=True
    ):
        body = body_mask(hu, patient.ct.GetSpacing()[:2]).astype(np.float32)
        true_dose, raw_hu = dose_on(hu, body, shift), hu.copy()
        raw_hu[patient.seen] = sitk.GetArrayFromImage(fraction.read().image)
        today_dose = read_dose([review.folder / result.folder / "dicom" / "rtdose.dcm"], course.plan).image
        inside = sitk.Cast(sitk.Resample(placed(on_grid_of(patient.ct, body), shift), planned) > 0.5, sitk.sitkFloat32)
        gammas = [
            pass_percent(gamma(true_dose * inside, one, percent=2))
            for one in (today_dose, dose_on(raw_hu, body, shift))
        ]
        truth = structure_change(
            StructureDose.of(ptv, shares, planned), StructureDose.of(ptv, placed(shares, shift), true_dose)
        )
        points = (
            "{} {:+.1f} ({:+.1f} true)".format(
                name,
                *(
                    100 * getattr(one, f"today_{name}_gy") / getattr(one, f"planned_{name}_gy") - 100
                    for one in (result.structures[ptv.name], truth)
                ),
            )
            for name in POINTS
        )
        print(f"{change}: {result.verdict}, depth {result.depth_change_mm:+.1f} mm")
        print(f"  PTV, %: {', '.join(points)}")
        print(f"  2%/2 mm against the true dose: {gammas[0]:.2f}%, and on the raw CBCT {gammas[1]:.1f}%")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), sys.argv[4:])
