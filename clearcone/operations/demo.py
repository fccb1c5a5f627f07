"""The whole product on a drawn phantom, whose true CT is known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from torch import Tensor

from clearcone.files import atomic
from clearcone.formats.writing import write_volume
from clearcone.operations.translate import translate
from clearcone.records.body import body_mask
from clearcone.records.masks import bounding_box
from clearcone.records.pictures import SliceRow
from clearcone.reports.pictures import png
from clearcone.simulation.phantom import draw_torso, scanned
from clearcone.units import AIR_HU, HU_PER_ATTENUATION, WORKING_PIXEL_MM

_SLICES, _SLICE_MM = 24, 6.0
_SHOWN_SLICE = 6


@dataclass(frozen=True)
class Demo:
    images: dict[str, sitk.Image]
    error_before_hu: float
    error_after_hu: float
    picture: SliceRow

    def write(self, folder: Path | str) -> None:
        for name, image in self.images.items():
            write_volume(image, Path(folder, f"phantom_{name}.nii.gz"))
        with atomic(Path(folder, "demo.png")) as draft:
            draft.write_bytes(png(self.picture))


def phantom_image(attenuation: Tensor, slice_mm: float) -> sitk.Image:
    image = sitk.GetImageFromArray((attenuation[:, 0] * HU_PER_ATTENUATION + AIR_HU).round().short().numpy())
    image.SetSpacing((WORKING_PIXEL_MM, WORKING_PIXEL_MM, slice_mm))
    return image


def simulated_scans(slices: int, slice_mm: float, seed: int = 0) -> tuple[sitk.Image, sitk.Image]:
    """The phantom's CBCT and CT."""
    cbct, ct = scanned(draw_torso(slices, slice_mm), seed)
    return phantom_image(cbct, slice_mm), phantom_image(ct, slice_mm)


def demo(device: str = "auto") -> Demo:
    """Simulate a CBCT of a digital phantom, and translate it."""
    cbct_image, ct_image = simulated_scans(_SLICES, _SLICE_MM)
    images = {"cbct": cbct_image, "sct": translate(cbct_image, device=device), "ct": ct_image}
    cbct, sct, ct = (sitk.GetArrayFromImage(image) for image in images.values())
    body = body_mask(ct, (WORKING_PIXEL_MM, WORKING_PIXEL_MM))
    before_hu, after_hu = (float(np.abs(hu - ct)[body].mean()) for hu in (cbct, sct))
    shown = (_SHOWN_SLICE, *bounding_box(body[_SHOWN_SLICE]))
    picture = SliceRow(
        "Simulated: a digital phantom, not a patient",
        {
            f"Simulated CBCT, error {before_hu:.0f} HU": cbct[shown],
            f"Synthetic CT, error {after_hu:.0f} HU": sct[shown],
            "True CT": ct[shown],
        },
        {"Synthetic - true": (sct - ct)[shown]},
    )
    return Demo(images, before_hu, after_hu, picture)
