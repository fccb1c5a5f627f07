"""Plans and water phantoms for the tests of dose."""

import numpy as np
import SimpleITK as sitk

from clearcone.dosimetry.engine import DoseEngine
from clearcone.records.header import Header
from clearcone.records.plan import Bank, Beam, Plan

IDENTITY = {"PatientID": "P1", "PatientName": "Water^Box", "StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}


def jaws(x=(-30, 30), y=(-30, 30)):
    return Bank.jaws(0, *x), Bank.jaws(1, *y)


def leaves(*openings_mm, axis=0, boundaries_mm=(-40, -20, 0, 20, 40)):
    """An opening for each control point: one for all pairs, or one for each."""
    shape = (len(boundaries_mm) - 1, 2)
    positions_mm = np.array([np.broadcast_to(one, shape).T for one in openings_mm], float)
    return Bank(axis, positions_mm, np.array(boundaries_mm, float))


def beam(**values):
    return Beam(**{"number": 1, "isocentre_mm": (0, 0, 0), "meterset": 100, "banks": jaws()} | values)


def plan_of(*beams, **values):
    return Plan(**{"uid": "1.2.5", "label": "Box", "header": Header(identity=IDENTITY), "beams": beams} | values)


def phantom(density=lambda x, y, z: 1.0, half_mm=(80, 80, 80), voxel_mm=2.5):
    """A box around the origin, with a voxel on the origin."""
    sides = [np.arange(-round(half / voxel_mm), round(half / voxel_mm) + 1) * voxel_mm for half in half_mm]
    z, y, x = np.meshgrid(*sides[::-1], indexing="ij")
    image = sitk.GetImageFromArray(np.broadcast_to(density(x, y, z), x.shape).astype(np.float32))
    image.SetSpacing([voxel_mm] * 3)
    image.SetOrigin([float(side[0]) for side in sides])
    return image


def dose_of(plan, density=None, beam_data=()):
    density = phantom() if density is None else density
    return DoseEngine(plan_of(plan) if isinstance(plan, Beam) else plan, density, beam_data, "cpu")(density)


def at(image, *point_mm):
    return image.EvaluateAtPhysicalPoint([float(mm) for mm in point_mm])
