"""Structures that were carried onto a CBCT, against those that were drawn on it.

python -m benchmarks.contours CBCT CT PLANNING_RTSTRUCT CBCT_RTSTRUCT
"""

import re
import sys

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

import clearcone
from clearcone.records.contours import StructureSet
from clearcone.records.masks import Mask, box_around
from clearcone.records.rasterising import label_maps
from clearcone.records.structures import Structures


def masks_of(structures: Structures) -> dict[str, Mask]:
    """By name, without a last part that names the scan."""
    return {
        re.sub("_(planCT|CBCT)$", "", name): sitk.GetArrayFromImage(structures.layers[layer]) == value
        for name, layer, value in structures.members
    }


def agreement(carried: Mask, drawn: Mask, where: Mask, spacing_mm: tuple[float, ...]) -> str:
    box = box_around((carried | drawn) & where, 10)
    if not (carried & where).any() or not (drawn & where).any():
        return "not in both scans"
    carried, drawn, where = carried[box], drawn[box], where[box]
    dice = 2 * (carried & drawn & where).sum() / ((carried & where).sum() + (drawn & where).sum())
    one, other = (mask & ~ndimage.binary_erosion(mask) for mask in (carried, drawn))
    distances_mm = np.concatenate(
        [ndimage.distance_transform_edt(~to, spacing_mm)[start & where] for start, to in ((one, other), (other, one))]
    )
    mean_mm, most_mm = distances_mm.mean(), np.percentile(distances_mm, 95)
    return f"Dice {dice:.2f}, surface distance {mean_mm:.1f} mm, 95% within {most_mm:.1f}"


def main(cbct_path: str, ct_path: str, planned_path: str, drawn_path: str) -> None:
    cbct, ct, on_cbct = clearcone.read_scan(cbct_path), clearcone.read_scan(ct_path), clearcone.read_labels(drawn_path)
    assert isinstance(on_cbct, StructureSet)
    drawn, seen = masks_of(label_maps(on_cbct, cbct)), sitk.GetArrayFromImage(clearcone.inspect(cbct).coverage) == 2
    for method in ("none", "rigid", "deformable"):
        alignment = clearcone.register(cbct, ct, registration=method, labels=planned_path)
        assert alignment.labels
        reached = (sitk.GetArrayFromImage(alignment.ct) > -1000).any((1, 2), keepdims=True)
        for name, carried in masks_of(alignment.labels).items():
            if name in drawn:
                figures = agreement(carried, drawn[name], seen & reached, cbct.image.GetSpacing()[::-1])
                print(f"{method}, {name}: {figures}")


if __name__ == "__main__":
    main(*sys.argv[1:])
