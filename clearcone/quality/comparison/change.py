"""How the patient has changed since the planning CT. That is asked under the rigid alignment, which hides nothing."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from clearcone.formats.site import Tolerances
from clearcone.quality.comparison.skins import VOXEL_MM, Skins
from clearcone.quality.comparison.thickness import Beams
from clearcone.quality.measure import Measure
from clearcone.records.geometry import AxialView
from clearcone.records.masks import Mask
from clearcone.records.registration import Registration
from clearcone.registration.resampling import mapped
from clearcone.synthesis.findings import Finding
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Stack, mean

_PATCH_MM2 = 2500.0  # a change of skin counts if it covers this much
_ENOUGH_SKIN_PERCENT = 75.0
_OTHER_MATTER_HU = 300  # a smaller difference is an error of the sCT's, and no change
_DEFORMATION_POINTS = 3000


@dataclass(frozen=True)
class Change:
    """Today less planned, so lost weight is negative. The skin's figures are None if the CBCT shows too little."""

    skin_mm: float | None  # the largest that holds over a patch
    mean_skin_mm: float | None
    skin_seen_percent: float  # of the planned skin in the CBCT's slices. The rest counts as unchanged
    depth_mm: float  # water-equivalent, on average over the beams
    depth_by_gantry_angle_mm: list[float]
    deformation_mm: float | None  # the 95th percentile, if the registration deforms
    uncertainty_mm: float | None  # of the alignment, if it was found here

    @classmethod
    def of(
        cls, view: AxialView, sct: Stack, ct: RegisteredCt, seen: Mask, region: Mask, beams: Beams, skins: Skins
    ) -> Self:
        skin_mm, seen_percent = skins.changes_mm, skins.seen_percent
        patch = round(_PATCH_MM2 / VOXEL_MM**2)
        largest_mm = mean_mm = None
        if len(skin_mm) >= 2 * patch:
            lost_mm, gained_mm = np.sort(skin_mm)[[patch, -patch]]
            largest_mm, mean_mm = float(max(lost_mm, gained_mm, key=abs)), mean(skin_mm)
        depth_mm = _depth_changes_mm(sct, ct, seen, beams)
        deformation_mm = _deformation_mm(view, ct.registration, region)
        by_angle_mm = depth_mm.mean(0).round(2).tolist()
        return cls(
            largest_mm,
            mean_mm,
            seen_percent,
            mean(depth_mm),
            by_angle_mm,
            deformation_mm,
            ct.registration.uncertainty_mm,
        )

    @property
    def findings(self) -> list[Finding]:
        if self.skin_mm is None:
            return [Finding("skin", "The CBCT shows too little skin to tell whether the outline has changed.")]
        text = f"The CBCT shows only {self.skin_seen_percent:.0f}% of the skin. A change of the rest goes unseen."
        return [Finding("skin", text)] if self.skin_seen_percent < _ENOUGH_SKIN_PERCENT else []

    def verdict(self, limits: Tolerances) -> list[Measure]:
        """Where the skin was not seen, an unchanged depth proves nothing and is left out."""
        shows_depth = self.skin_mm is not None or abs(self.depth_mm) > limits.depth_change_mm
        of_skin = f", on the {self.skin_seen_percent:.0f}% of the skin that was seen"
        figures = (
            ("Change of the skin since planning", self.skin_mm, limits.skin_change_mm, of_skin),
            ("Change of depth since planning", self.depth_mm if shows_depth else None, limits.depth_change_mm, ""),
            ("Deformation, 95th percentile", self.deformation_mm, limits.deformation_mm, None),
            ("Uncertainty of the alignment", self.uncertainty_mm, limits.registration_mm, None),
        )
        return [
            Measure(name, abs(mm), "mm", at_most=limit_mm, worst_case="" if where is None else _signed(mm) + where)
            for name, mm, limit_mm, where in figures
            if mm is not None
        ]


def _signed(mm: float) -> str:
    return f"{mm:+.1f} mm" + (" (lost)" if mm <= -0.05 else " (gained)" if mm >= 0.05 else "")


def _depth_changes_mm(sct: Stack, ct: RegisteredCt, seen: Mask, beams: Beams) -> NDArray[np.float64]:
    """Today's patient is the planned one, but where the sCT shows other matter."""
    planned, known = beams.ct(ct.original, ct.registration.rigid)
    shown = beams.scan(sct)
    differs = beams.mask(seen) & known & (np.abs(shown.hu - planned.hu) > _OTHER_MATTER_HU)
    today = replace(planned, hu=np.where(differs, shown.hu, planned.hu))
    either = planned.body | beams.mask(sct.body)
    return beams.thickness_mm(today, either) - beams.thickness_mm(planned, either)


def _deformation_mm(view: AxialView, registration: Registration, region: Mask) -> float | None:
    if registration.transform.IsLinear():
        return None
    places = np.random.default_rng(0).choice(np.flatnonzero(region), _DEFORMATION_POINTS)
    points_mm = np.array([view.position_mm(index) for index in np.transpose(np.unravel_index(places, region.shape))])
    shifts_mm = mapped(registration.transform, points_mm) - mapped(registration.rigid, points_mm)
    return float(np.percentile(np.linalg.norm(shifts_mm, axis=1), 95))
