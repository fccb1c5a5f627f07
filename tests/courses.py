"""A small course on the drawn patient."""

import numpy as np
import pydicom
import SimpleITK as sitk
from helpers import image_like, voxels
from patients import stand_in, torso

from clearcone.course.simulated import SimulatedExport, conformal_beam

TARGET_MM, RADIUS_MM = (180.0, 225.0, 60.0), 18.0
SEEN = slice(3, 28)


def planned(folder, *, patient_id="PHANTOM", ct=None, beams=None, rois=()):
    export = SimulatedExport(folder, torso() if ct is None else ct, patient_id)
    export.add_structures([export.body(1), export.ball(2, "PTV", "PTV", TARGET_MM, RADIUS_MM), *rois])
    if beams != ():
        export.add_plan(beams or [field(1, 0), field(2, 280)], voxel_mm=4)
    return export


def field(number, gantry_degrees):
    return conformal_beam(number, TARGET_MM, RADIUS_MM, [gantry_degrees])


def cbct(ct=None, *, origin_shift_mm=(0, 0, 0), **changes):
    image = stand_in(torso() if ct is None else ct, **changes)[:, :, SEEN]
    image.SetOrigin(np.add(image.GetOrigin(), origin_shift_mm))
    return image


def with_ball(ct, centre_mm, radius_mm, hu):
    z, y, x = np.ogrid[*map(slice, ct.GetSize()[::-1])]
    squared = sum((at * mm - middle) ** 2 for at, mm, middle in zip((x, y, z), ct.GetSpacing(), centre_mm, strict=True))
    return image_like(np.where(squared < radius_mm**2, hu, voxels(ct)).astype(np.int16), ct)


def shift(*mm):
    return sitk.TranslationTransform(3, mm)


def rewrite(paths, **attributes):
    for path in list(paths):
        file = pydicom.dcmread(path)
        file.update(attributes)
        file.save_as(path)
