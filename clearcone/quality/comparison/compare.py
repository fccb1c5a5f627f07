"""The CBCT and the synthetic CT side by side against the registered CT."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from clearcone.quality.comparison import metrics
from clearcone.formats.density_csv import DEFAULT_TABLE, DensityTable
from clearcone.quality.comparison.thickness import thickness_mm
from clearcone.quality.measure import Measure
from clearcone.synthesis.translated_cbct import Patient, PlanningCT
from clearcone.synthesis.stack import Stack, mean
from clearcone.errors import InputError
from clearcone.progress import Progress
from clearcone.records.geometry import AxialView, as_volume
from clearcone.records.masks import Mask

_MOST_STRUCTURES = 256


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    mae_hu: float = 90.0
    soft_tissue_hu: float = 50.0
    mean_thickness_mm: float = 3.0
    thickness_p95_mm: float = 8.0


@dataclass(frozen=True, kw_only=True)
class Options:
    labels: sitk.Image | None = None  # on the planning CT
    point_mm: tuple[float, ...] | None = None  # in the CBCT, LPS; by default the body's centre
    table: DensityTable = DEFAULT_TABLE
    tolerances: Tolerances = field(default_factory=Tolerances)


class Comparison:
    def __init__(self, patient: Patient, sct: Stack, ct: PlanningCT, options: Options, progress: Progress) -> None:
        self.scans, self.ct, self.options = {"cbct": patient.cbct, "sct": sct}, ct.stack, options
        self.region = ct.compared_region(patient, sct)
        self._view = AxialView(as_volume(patient.view.image))
        self.target = self._target()
        self.labels = None if options.labels is None else ct.carry(options.labels)
        self.true_thickness_mm = thickness_mm(self.ct, self.region, self.target, options.table)
        self.thickness_errors_mm = {
            name: thickness_mm(stack, self.region, self.target, options.table) - self.true_thickness_mm
            for name, stack in self.scans.items()
        }
        self.figures: dict[str, Any] = {}
        for done, name in enumerate(self.scans):
            progress(done / len(self.scans))
            self.figures[name] = self._figures(name)

    @property
    def point_mm(self) -> list[float]:
        return np.round(self._view.position_mm(self.target.tolist()), 1).tolist()

    def verdict(self) -> list[Measure]:
        sct, limits = self.figures["sct"], self.options.tolerances
        soft_hu = sct["tissues"].get("soft tissue", {"mean_error_hu": 0})["mean_error_hu"]
        mean_mm, p95_mm = sct["thickness"]["mean_difference_mm"], sct["thickness"]["p95_difference_mm"]
        return [
            Measure("Mean absolute error", sct["mae_hu"], "HU", at_most=limits.mae_hu),
            Measure(
                "Soft tissue's bias", abs(soft_hu), "HU", at_most=limits.soft_tissue_hu, worst_case=f"{soft_hu:+.1f} HU"
            ),
            Measure(
                "Water-equivalent thickness, bias",
                abs(mean_mm),
                "mm",
                at_most=limits.mean_thickness_mm,
                worst_case=f"{mean_mm:+.1f} mm",
            ),
            Measure("Water-equivalent thickness, 95th percentile", p95_mm, "mm", at_most=limits.thickness_p95_mm),
        ]

    def _target(self) -> NDArray[np.float64]:
        point_mm = self.options.point_mm
        if point_mm is None:
            numbers = np.flatnonzero(self.region.any((1, 2)))
            middle = numbers[len(numbers) // 2]
            return np.array([middle, *np.argwhere(self.region[middle]).mean(0)])
        target = self._view.axial_index(point_mm)
        if (
            not ((target > -0.5) & (target < np.array(self.region.shape) - 0.5)).all()
            or not self.region[*np.rint(target).astype(int)]
        ):
            raise InputError(f"The point {point_mm} lies outside the body that both scans show. Give LPS millimetres.")
        return target

    def _structures(self) -> dict[str, Mask]:
        if self.labels is None:
            return {}
        labels = AxialView(self.labels).voxels[self.region]
        values = np.unique(labels[labels > 0])
        if len(values) > _MOST_STRUCTURES:
            raise InputError(f"The label map has over {_MOST_STRUCTURES} values. Is it a scan?")
        return {f"{value:g}": labels == value for value in values}

    def _figures(self, name: str) -> dict[str, Any]:
        images = (self.scans[name].hu, self.ct.hu, self.region)
        hu, true_hu = (image[self.region] for image in images[:2])
        error_mm = self.thickness_errors_mm[name]

        def errors_in(parts: dict[str, Mask]) -> dict[str, Any]:
            return {
                part: metrics.errors_hu(hu, true_hu, mask) | {"voxels": int(mask.sum())} for part, mask in parts.items()
            }

        return metrics.errors_hu(*images) | {
            "psnr_db": metrics.psnr_db(*images),
            "ssim": metrics.ssim(*images),
            "ms_ssim": metrics.ms_ssim(*images),
            "tissues": errors_in(metrics.tissue_masks(true_hu)),
            "structures": errors_in(self._structures()),
            "thickness": {
                "mean_difference_mm": mean(error_mm),
                "p95_difference_mm": float(np.percentile(np.abs(error_mm), 95)),
            },
            "frequency_error_hu2": metrics.frequency_error(*images, self.ct.pixel_mm),
        }
