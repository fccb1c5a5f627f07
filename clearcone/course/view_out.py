"""A fraction for a viewer that knows no radiotherapy objects: plain volumes in the plan's frame, and curves."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from clearcone.config import write_json
from clearcone.course.display import ISODOSE_COLOURS, by_interest, change_percent, reference_gy, shown_point_mm
from clearcone.course.fraction import FractionReview
from clearcone.course.structure_doses import StructureDose
from clearcone.formats.writing import write_volume
from clearcone.registration.resampling import on_grid_of

FORMAT_VERSION = 1
_NOT_COUNTED = -1  # as a gamma index; NIfTI readers turn NaN into 0


def write_view(review: FractionReview, folder: Path) -> None:
    baseline, first = review.baseline, review.first
    about: dict[str, Any] = {"format": FORMAT_VERSION, "centre_mm": shown_point_mm(review.target_mm).tolist()}
    volumes = {
        "planned_skin": _in_percent(baseline.room.planned.body),
        "today_skin": _in_percent(first.anatomy.body),
        "not_seen": (review.seen < 0.5) * (first.anatomy.body > 0.5),
    }
    about["structures"] = []
    for number, name in enumerate(by_interest(baseline.structure_doses)):
        planned, volume = baseline.structure_doses[name], f"structure_{number}"
        volumes[volume] = _in_percent(review.shapes[planned.roi])
        about["structures"].append({"volume": volume, **_described(planned, first.structure_doses[name])})
    if baseline.dose and first.dose and first.gamma:
        about |= {"reference_gy": reference_gy(baseline), "isodoses": ISODOSE_COLOURS}
        gamma = np.nan_to_num(sitk.GetArrayViewFromImage(first.gamma), nan=_NOT_COUNTED)
        volumes |= {
            "planned_dose": baseline.dose.planned,
            "today_dose": first.dose,
            "difference": change_percent(baseline, first.dose, first.anatomy.body),
            "gamma": on_grid_of(first.gamma, gamma),
        }
    for name, image in volumes.items():
        write_volume(image, folder / f"{name}.nii.gz")
    write_json(folder / "view.json", about)


def _described(planned: StructureDose, today: StructureDose) -> dict[str, Any]:
    dvhs = {"planned": planned.dvh, "today": today.dvh}
    return {
        "name": planned.roi.name,
        "colour": planned.roi.colour,
        "is_external": planned.roi.is_external,
        "dvh": {when: np.round(dvh.curve(), 3).tolist() for when, dvh in dvhs.items() if dvh},
    }


def _in_percent(shares: sitk.Image) -> sitk.Image:
    return sitk.Cast(shares * 100 + 0.5, sitk.sitkUInt8)
