"""Writes an RT Dose."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom.tag import Tag
from pydicom.uid import RTDoseStorage

from clearcone.errors import InputError
from clearcone.formats.dicom.objects import (
    MOST_DESCRIPTION_CHARACTERS,
    decimals,
    object_attributes,
    plane_attributes,
    reference,
    save,
)
from clearcone.records.dose import Dose
from clearcone.records.plan import Plan

_MOST_STORED = 65_000  # 16 bits resolve 1 mGy in 65 Gy, and dciodvfy cannot open 32


def write_dose(dose: Dose, plan: Plan, path: Path | str, description: str) -> None:
    """In the study and frame of reference of the dose's header. The grid is written as it is, never resampled."""
    image = sitk.DICOMOrient(dose.image, "LPS")  # which also makes its axes right-handed, as DICOM's are
    gray = sitk.GetArrayViewFromImage(image)
    if not (np.isfinite(gray).all() and gray.min() >= 0):
        raise InputError("A dose that is negative or no number cannot be written as DICOM.")
    scaling = f"{float(gray.max()) / _MOST_STORED or 1:.8e}"
    attributes = object_attributes(dose.header, RTDoseStorage, "RTDOSE", description) | plane_attributes(image)
    attributes |= {
        "ContentDate": attributes["SeriesDate"],
        "ContentTime": attributes["SeriesTime"],
        "ImagePositionPatient": decimals(image.GetOrigin()),
        "NumberOfFrames": len(gray),
        "FrameIncrementPointer": Tag("GridFrameOffsetVector"),
        "GridFrameOffsetVector": decimals(np.arange(len(gray)) * image.GetSpacing()[2]),
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
        "DoseUnits": "GY",
        "DoseType": "PHYSICAL",
        "DoseComment": description[:MOST_DESCRIPTION_CHARACTERS],
        "DoseSummationType": "PLAN",
        "DoseGridScaling": scaling,
        "TissueHeterogeneityCorrection": "IMAGE",
        "ReferencedRTPlanSequence": [reference(plan.sop_class_uid, plan.uid)],
        "PixelData": np.rint(gray.astype(float) / float(scaling)).astype("<u2").tobytes(),
    }
    save(attributes, path)
