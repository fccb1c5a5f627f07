"""The CBCT and the synthetic CT side by side against the registered CT."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.formats.site import Tolerances
from clearcone.progress import Progress
from clearcone.quality.comparison import metrics
from clearcone.quality.comparison.change import Change
from clearcone.quality.comparison.skins import Skins
from clearcone.quality.comparison.thickness import Beams
from clearcone.quality.measure import Measure
from clearcone.records.density_table import DensityTable
from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import Mask
from clearcone.records.structures import Structures
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Stack, mean
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.threads import beside

_NOTABLE_MM = 0.5


@dataclass(frozen=True)
class RegionError:
    mae_hu: float
    mean_error_hu: float
    voxels: int


@dataclass(frozen=True)
class ThicknessError:
    mean_difference_mm: float
    p95_difference_mm: float
    by_gantry_angle_mm: list[float]

    @classmethod
    def of(cls, error_mm: NDArray[np.float64]) -> "ThicknessError":
        return cls(mean(error_mm), float(np.percentile(np.abs(error_mm), 95)), error_mm.mean(0).round(2).tolist())


@dataclass(frozen=True)
class Scores:
    """One scan against the registered CT."""

    mae_hu: float
    mean_error_hu: float
    psnr_db: float
    ssim: float
    ms_ssim: float
    tissues: dict[str, RegionError]
    structures: dict[str, RegionError]
    thickness: ThicknessError  # from the skin, so tissue that the CBCT missed counts
    thickness_where_seen: ThicknessError
    frequency_error_hu2: list[float]


class ScoredScans:
    """`labels` lies on the CBCT's grid. `point_mm` is the beams' target, and by default the body's centre."""

    def __init__(
        self,
        cbct: TranslatedCbct,
        sct: Stack,
        ct: RegisteredCt,
        labels: Structures | None,
        point_mm: Sequence[float] | None,
        position: str,
        table: DensityTable,
        progress: Progress,
    ) -> None:
        self.scans, self.ct, self.table = {"cbct": cbct.measured, "sct": sct}, ct.stack, table
        self.region = ct.compared_region(sct)
        self.view = AxialView(as_volume(cbct.view.image))
        self.target = self._target(point_mm)
        self.beams = Beams(self.view, self.region, self.target, position, table)
        skins = beside(Skins.of, self.view, sct, ct, cbct.coverage.well_seen, self.region)
        self._ct_slices, known = self.beams.ct(ct.original, ct.registration.transform)
        self._paths = (self._ct_slices.body | self.beams.mask(sct.body)) & known, self.beams.mask(self.region)
        progress(0.3)
        tissues, structures = self._tissues(), self._structures(labels)
        scores = {name: beside(self._scores, name, tissues, structures) for name in self.scans}
        self.skins = skins.result()
        self.change = Change.of(self.view, sct, ct, cbct.coverage.well_seen, self.region, self.beams, self.skins)
        progress(0.8)
        self.scores = {name: found.result() for name, found in scores.items()}

    @property
    def point_mm(self) -> list[float]:
        return np.round(self.view.position_mm(self.target.tolist()), 1).tolist()

    def verdict(self, limits: Tolerances) -> list[Measure]:
        sct = self.scores["sct"]
        soft_hu = sct.tissues["soft tissue"].mean_error_hu if "soft tissue" in sct.tissues else 0
        mean_mm, p95_mm = sct.thickness.mean_difference_mm, sct.thickness.p95_difference_mm
        seen_mm = sct.thickness_where_seen.mean_difference_mm
        cause = f", and {seen_mm:+.1f} mm where the CBCT saw well" if abs(seen_mm - mean_mm) > _NOTABLE_MM else ""
        return [
            Measure("Mean absolute error", sct.mae_hu, "HU", at_most=limits.mae_hu),
            Measure(
                "Soft tissue's bias", abs(soft_hu), "HU", at_most=limits.soft_tissue_hu, worst_case=f"{soft_hu:+.1f} HU"
            ),
            Measure(
                "Water-equivalent thickness, bias",
                abs(mean_mm),
                "mm",
                at_most=limits.mean_thickness_mm,
                worst_case=f"{mean_mm:+.1f} mm{cause}",
            ),
            Measure("Water-equivalent thickness, 95th percentile", p95_mm, "mm", at_most=limits.thickness_p95_mm),
        ]

    def _target(self, point_mm: Sequence[float] | None) -> NDArray[np.float64]:
        if point_mm is None:
            numbers = np.flatnonzero(self.region.any((1, 2)))
            middle = numbers[len(numbers) // 2]
            return np.array([middle, *np.argwhere(self.region[middle]).mean(0)])
        target = self.view.axial_index(point_mm)
        if (
            not ((target > -0.5) & (target < np.array(self.region.shape) - 0.5)).all()
            or not self.region[*np.rint(target).astype(int)]
        ):
            raise InputError(f"The point {point_mm} lies outside the body that both scans show. Give LPS millimetres.")
        return target

    def _tissues(self) -> dict[str, Mask]:
        labels = metrics.tissue_labels(self.ct.hu, self.region)[self.region]
        masks = {name: labels == label for label, name in enumerate(metrics.TISSUES_HU, 1)}
        return {name: mask for name, mask in masks.items() if mask.any()}

    def _structures(self, labels: Structures | None) -> dict[str, Mask]:
        if labels is None:
            return {}
        layers = [AxialView(layer).voxels[self.region] for layer in labels.layers]
        masks = {name: layers[layer] == value for name, layer, value in labels.members}
        return {name: mask for name, mask in masks.items() if mask.any()}

    def _scores(self, name: str, tissues: dict[str, Mask], structures: dict[str, Mask]) -> Scores:
        """The masks choose among the region's voxels."""
        images = (self.scans[name].hu, self.ct.hu, self.region)
        hu, true_hu = (image[self.region] for image in images[:2])
        slices = self.beams.scan(self.scans[name])
        whole, seen = (
            ThicknessError.of(self.beams.thickness_mm(slices, path) - self.beams.thickness_mm(self._ct_slices, path))
            for path in self._paths
        )

        def errors_in(parts: dict[str, Mask]) -> dict[str, RegionError]:
            return {
                part: RegionError(**metrics.errors_hu(hu, true_hu, mask), voxels=int(mask.sum()))
                for part, mask in parts.items()
            }

        return Scores(
            **metrics.errors_hu(*images),
            psnr_db=metrics.psnr_db(*images),
            ssim=metrics.ssim(*images),
            ms_ssim=metrics.ms_ssim(*images),
            tissues=errors_in(tissues),
            structures=errors_in(structures),
            thickness=whole,
            thickness_where_seen=seen,
            frequency_error_hu2=metrics.frequency_error(*images, self.ct.pixel_mm),
        )
