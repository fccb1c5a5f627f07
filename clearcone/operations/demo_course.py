"""A course that needs no data: the drawn phantom has a plan, and loses weight over five fractions."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from clearcone.course.simulated import SimulatedExport, conformal_beam
from clearcone.files import atomic, check_is_new
from clearcone.operations.demo import phantom_image
from clearcone.progress import Progress, silent
from clearcone.records.contours import Roi
from clearcone.records.rasterising import outlines_of
from clearcone.simulation.phantom import draw_organ, draw_torso, scanned

_SLICE_MM, _CT_SLICES, _CBCT_SLICES = 4.0, 60, slice(4, 36)
_TARGET_MM, _TARGET_RADIUS_MM = (-75.0, -15.0, -45.0), 22.0
_LOST_MM = (0.0, 1.0, 2.5, 7.0, 10.0)
_COUCH_SHIFTS_MM = ((2, -1, 3), (-4, 2, 1), (1, 3, -5), (5, -2, 2), (-3, -4, 4))
_ORGANS = {
    "Liver": ("liver", (200, 130, 40)),
    "Stomach": ("stomach", (230, 100, 220)),
    "Kidneys": ("kidney", (60, 160, 255)),
}
_SITE = """format = 1

[review]
goals = ["PTV D95 >= 90%", "PTV D2 <= 108%", "Liver Dmean < 18Gy", "Kidneys V12Gy < 25%"]
"""


def demo_course(folder: Path | str, progress: Progress = silent) -> None:
    """Write the course into a new folder, as DICOM that `review` takes, with a `site.toml` that holds its goals."""
    check_is_new(Path(folder))
    with atomic(Path(folder)) as draft:
        export = SimulatedExport(draft, _centred(phantom_image(draw_torso(_CT_SLICES, _SLICE_MM), _SLICE_MM)))
        rois = [export.body(1), export.ball(2, "PTV", "PTV", _TARGET_MM, _TARGET_RADIUS_MM)]
        for name, (organ, colour) in _ORGANS.items():
            shares = sitk.GetImageFromArray(draw_organ(organ, _CT_SLICES, _SLICE_MM)[:, 0].numpy())
            shares.CopyInformation(export.ct)
            rois.append(Roi(len(rois) + 1, name, outlines_of(shares), "ORGAN", colour))
        export.add_structures(rois)
        export.add_plan([conformal_beam(1, _TARGET_MM, _TARGET_RADIUS_MM, np.linspace(181, 400, 111).tolist())])
        for number, (lost_mm, shift_mm) in enumerate(zip(_LOST_MM, _COUCH_SHIFTS_MM, strict=True)):
            progress(number / len(_LOST_MM))
            cbct = phantom_image(
                scanned(draw_torso(_CT_SLICES, _SLICE_MM, lost_mm)[_CBCT_SLICES], number)[0], _SLICE_MM
            )
            cbct.SetOrigin(np.subtract(export.ct.TransformIndexToPhysicalPoint((0, 0, _CBCT_SLICES.start)), shift_mm))
            export.add_fraction(cbct, sitk.TranslationTransform(3, shift_mm))
        (draft / "site.toml").write_text(_SITE)


def _centred(image: sitk.Image) -> sitk.Image:
    image.SetOrigin(-np.multiply(np.subtract(image.GetSize(), 1), image.GetSpacing()) / 2)
    return image
