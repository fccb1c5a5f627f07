"""Writes a REG object."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.uid import SpatialRegistrationStorage

from clearcone.formats.dicom.objects import Images, decimals, item, object_attributes, save
from clearcone.formats.dicom.spatial_registration import Matrix

_IDENTITY, _ALIGNED = ("125021", "Frame of Reference Identity"), ("125024", "Image Content-based Alignment")


def write_spatial_registration(
    fixed: Images, moved: Images, transform: sitk.Transform, path: Path, description: str, label: str
) -> None:
    """`transform` is rigid, from `moved` to `fixed`. The object lies in the study and frame of `fixed`."""
    origin_mm, *ends_mm = (np.array(transform.TransformPoint(point)) for point in np.eye(4)[:, 1:].tolist())
    matrix = np.eye(4)
    matrix[:3] = np.transpose([*(end_mm - origin_mm for end_mm in ends_mm), origin_mm]).round(10)
    attributes = object_attributes(fixed.header, SpatialRegistrationStorage, "REG", description)
    attributes |= {
        "ContentDate": attributes["SeriesDate"],
        "ContentTime": attributes["SeriesTime"],
        "ContentLabel": label,
        "ContentDescription": attributes["SeriesDescription"],
        "ContentCreatorName": "",
        "Laterality": None,
        "RegistrationSequence": [_part(fixed, np.eye(4), _IDENTITY), _part(moved, matrix, _ALIGNED)],
    }
    for images in (fixed, moved):
        series = item(SeriesInstanceUID=images.header.series_uid, ReferencedInstanceSequence=images.references)
        if images.header.study_uid == fixed.header.study_uid:
            attributes.setdefault("ReferencedSeriesSequence", []).append(series)
        else:
            study = item(StudyInstanceUID=images.header.study_uid, ReferencedSeriesSequence=[series])
            attributes["StudiesContainingOtherReferencedInstancesSequence"] = [study]
    save(attributes, path)


def _part(images: Images, matrix: Matrix, method: tuple[str, str]) -> Dataset:
    step = item(
        FrameOfReferenceTransformationMatrixType="RIGID", FrameOfReferenceTransformationMatrix=decimals(matrix.ravel())
    )
    code = item(CodeValue=method[0], CodingSchemeDesignator="DCM", CodeMeaning=method[1])
    return item(
        FrameOfReferenceUID=images.header.frame_of_reference_uid,
        ReferencedImageSequence=images.references,
        MatrixRegistrationSequence=[item(MatrixSequence=[step], RegistrationTypeCodeSequence=[code])],
    )
