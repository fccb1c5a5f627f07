"""Writes an RTSTRUCT on a series that ClearCone has written."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.charset import default_encoding
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.uid import RTStructureSetStorage

from clearcone.formats.dicom.objects import (
    MOST_DESCRIPTION_CHARACTERS,
    decimals,
    item,
    object_attributes,
    reference,
    save,
)
from clearcone.formats.dicom.writing import WrittenSeries
from clearcone.records.contours import Outline, Roi

_STUDY_CLASS_UID = "1.2.840.10008.3.1.2.3.1"  # retired, and still what planning systems expect here
_MOST_CORNERS = 2400  # explicit VR holds 64 kB in one attribute
_CONTOUR_DATA = Tag("ContourData")


def write_structure_set(rois: Sequence[Roi], series: WrittenSeries, path: Path, description: str, label: str) -> str:
    """Returns its UID. The outlines lie in the series' slices, and those beyond its ends are left out."""
    header, frame = series.header, series.header.frame_of_reference_uid
    attributes = object_attributes(
        header, RTStructureSetStorage, "RTSTRUCT", description, "".join(one.name for one in rois)
    )
    drawn_on = item(SeriesInstanceUID=header.series_uid, ContourImageSequence=series.references)
    study = reference(_STUDY_CLASS_UID, header.study_uid, RTReferencedSeriesSequence=[drawn_on])
    attributes |= {
        "StructureSetLabel": label,
        "StructureSetDate": attributes["SeriesDate"],
        "StructureSetTime": attributes["SeriesTime"],
        "ApprovalStatus": "UNAPPROVED",
        "ReferencedFrameOfReferenceSequence": [item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])],
        "StructureSetROISequence": [
            item(
                ROINumber=roi.number,
                ReferencedFrameOfReferenceUID=frame,
                ROIName=roi.name[:MOST_DESCRIPTION_CHARACTERS],
                ROIGenerationAlgorithm="AUTOMATIC",
            )
            for roi in rois
        ],
        "ROIContourSequence": [_drawn(roi, series) for roi in rois],
        "RTROIObservationsSequence": [_observed(roi) for roi in rois],
    }
    save(attributes, path)
    return attributes["SOPInstanceUID"]


def _drawn(roi: Roi, series: WrittenSeries) -> Dataset:
    drawn, references = item(ReferencedROINumber=roi.number, ROIDisplayColor=list(roi.colour)), series.references
    numbers = (series.grid.TransformPhysicalPointToIndex(outline[0].tolist())[2] for outline in roi.outlines)
    contours = [
        _contour(outline, references[number])
        for outline, number in zip(roi.outlines, numbers, strict=True)
        if 0 <= number < len(references)
    ]
    if contours:
        drawn.ContourSequence = contours
    return drawn


def _contour(outline: Outline, image: Dataset) -> Dataset:
    corners_mm: NDArray[np.float64] = outline[:: -(-len(outline) // _MOST_CORNERS)]
    contour = item(
        ContourImageSequence=[image], ContourGeometricType="CLOSED_PLANAR", NumberOfContourPoints=len(corners_mm)
    )
    # As bytes: pydicom would make and check an object for each number.
    text = "\\".join(map("{:.2f}".format, corners_mm.ravel().tolist())).encode()
    text += b" " * (len(text) % 2)
    contour[_CONTOUR_DATA] = RawDataElement(_CONTOUR_DATA, "DS", len(text), text, 0, False, True)
    contour.set_original_encoding(False, True, default_encoding)
    return contour


def _observed(roi: Roi) -> Dataset:
    observed = item(
        ObservationNumber=roi.number, ReferencedROINumber=roi.number, RTROIInterpretedType=roi.kind, ROIInterpreter=""
    )
    if roi.density is not None:
        value = decimals([roi.density])
        observed.ROIPhysicalPropertiesSequence = [
            item(ROIPhysicalProperty=roi.density_kind, ROIPhysicalPropertyValue=value)
        ]
    return observed
