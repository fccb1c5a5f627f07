"""What the report shows of a held-out patient."""

from collections.abc import Sequence

import numpy as np

from clearcone.quality.commissioning.whole_scan import Reference
from clearcone.records.masks import Mask, box_around
from clearcone.records.pictures import SliceRow
from clearcone.synthesis.stack import Hu, Stack, mean


def before_and_after(cbct: Stack, results: Sequence[Hu], reference: Reference | None, region: Mask) -> list[SliceRow]:
    """Three planes through the middle of what was compared. `results` are the old model's and the new one's."""
    volumes = {"CBCT": cbct.hu, "Before": results[0], "After": results[1]}
    if reference:
        volumes["CT"] = reference.hu
        errors = {
            f"{name} - CT": np.where(region, volumes[name] - reference.hu, np.nan) for name in ("Before", "After")
        }
    else:
        errors = {"After - before": results[1] - results[0]}
    numbers, rows, columns = box_around(cbct.body, 4)
    number, row, column = (round(mean(at)) for at in region.nonzero())
    number = min(np.flatnonzero(region.any((1, 2))), key=lambda other: abs(other - number))
    upright = np.arange(len(cbct.hu))[numbers][::-1]
    planes = {
        "Axial": ((number, rows, columns), cbct.pixel_mm[0] / cbct.pixel_mm[1]),
        "Coronal": ((upright, row, columns), cbct.slice_mm / cbct.pixel_mm[1]),
        "Sagittal": ((upright, rows, column), cbct.slice_mm / cbct.pixel_mm[0]),
    }
    pictures = []
    for title, (plane, aspect) in planes.items():
        slices, differences = ({name: hu[plane] for name, hu in some.items()} for some in (volumes, errors))
        pictures.append(SliceRow(title, slices, differences, aspect))
    return pictures
