"""Where today's patient lies on the planning CT. Both are in the plan's frame."""

from itertools import product

import numpy as np
import SimpleITK as sitk

from clearcone.records.geometry import corners_mm
from clearcone.records.masks import box_around
from clearcone.registration.resampling import displacements, upright_grid

_NODE_MM, _MARGIN_MM = 4.0, 30.0
_INVERSE_STEPS, _INVERSE_WITHIN_MM = 12, 0.1


class Deformation:
    def __init__(self, to_planning_ct: sitk.Transform, around: sitk.Image) -> None:
        corners = corners_mm(around)
        grid = upright_grid(np.array([corners.min(0) - _MARGIN_MM, corners.max(0) + _MARGIN_MM]), _NODE_MM)
        self._field = displacements(to_planning_ct, grid)
        self._transform = sitk.DisplacementFieldTransform(sitk.Image(self._field))
        shifts_mm = sitk.GetArrayViewFromImage(self._field).reshape(-1, 3)
        self._extreme_shifts_mm = np.array(list(product(*zip(shifts_mm.min(0), shifts_mm.max(0), strict=True))))

    def carry(self, shares: sitk.Image) -> sitk.Image:
        """A structure from the planning CT onto today's patient, in the same slices and pixels."""
        axes_mm = np.reshape(shares.GetDirection(), (3, 3)) * shares.GetSpacing()
        steps = np.linalg.solve(axes_mm, -self._extreme_shifts_mm.T)
        before, after = (np.ceil(side).clip(min=0).astype(int).tolist() for side in (-steps.min(1), steps.max(1)))
        carried = sitk.Resample(shares, sitk.ConstantPad(shares, before, after), self._transform)
        inside = sitk.GetArrayViewFromImage(carried) > 0
        return carried[box_around(inside, 1)[::-1]] if inside.any() else carried

    def carry_back(self, dose: sitk.Image) -> sitk.Image:
        """Today's dose, at the places where each piece of tissue lay in the planning CT."""
        inverse = sitk.InvertDisplacementField(
            self._field, _INVERSE_STEPS, _INVERSE_WITHIN_MM, _INVERSE_WITHIN_MM / 100, enforceBoundaryCondition=False
        )
        return sitk.Resample(dose, sitk.DisplacementFieldTransform(inverse))
