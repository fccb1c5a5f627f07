"""The whole product on a drawn phantom, whose true CT is known."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk
from matplotlib.figure import Figure
from torch import Tensor

from clearcone.reports.pictures import slices_figure
from clearcone.operations.translate import translate
from clearcone.simulation.phantom import scanned_torso
from clearcone.units import AIR_HU, HU_PER_ATTENUATION, WORKING_PIXEL_MM
from clearcone.records.masks import body_mask, bounding_box

_SLICES, _SLICE_MM = 24, 6.0
_SHOWN_SLICE = 6


@dataclass(frozen=True)
class Demo:
    images: dict[str, sitk.Image]
    error_before_hu: float
    error_after_hu: float
    figure: Figure


def simulated_scans(slices: int, slice_mm: float, seed: int = 0) -> tuple[sitk.Image, sitk.Image]:
    """The phantom's CBCT and CT."""

    def as_image(attenuation: Tensor) -> sitk.Image:
        image = sitk.GetImageFromArray((attenuation[:, 0] * HU_PER_ATTENUATION + AIR_HU).round().short().numpy())
        image.SetSpacing((WORKING_PIXEL_MM, WORKING_PIXEL_MM, slice_mm))
        return image

    cbct, ct = scanned_torso(slices, slice_mm, seed)
    return as_image(cbct), as_image(ct)


def run_demo(device: str) -> Demo:
    cbct_image, ct_image = simulated_scans(_SLICES, _SLICE_MM)
    images = {"cbct": cbct_image, "sct": translate(cbct_image, device=device), "ct": ct_image}
    cbct, sct, ct = (sitk.GetArrayFromImage(image) for image in images.values())
    body = body_mask(ct, (WORKING_PIXEL_MM, WORKING_PIXEL_MM))
    before_hu, after_hu = (float(np.abs(hu - ct)[body].mean()) for hu in (cbct, sct))
    shown = (_SHOWN_SLICE, *bounding_box(body[_SHOWN_SLICE]))
    figure = slices_figure(
        "Simulated: a digital phantom, not a patient",
        {
            f"Simulated CBCT, error {before_hu:.0f} HU": cbct[shown],
            f"Synthetic CT, error {after_hu:.0f} HU": sct[shown],
            "True CT": ct[shown],
        },
        {"Synthetic - true": (sct - ct)[shown]},
    )
    return Demo(images, before_hu, after_hu, figure)
