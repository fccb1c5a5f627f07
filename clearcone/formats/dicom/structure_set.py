"""Reads an RTSTRUCT."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pydicom import Dataset

from clearcone.errors import InputError
from clearcone.formats.dicom.header import read_header
from clearcone.formats.dicom.objects import opened, referenced_uids
from clearcone.formats.dicom.series import Series, dicom_files
from clearcone.records.contours import Outline, Roi, StructureSet
from clearcone.records.structures import distinct

# In the order in which they stand for the density of a site's table.
_DENSITIES = ("REL_ELEC_DENSITY", "REL_MASS_DENSITY", "REL_STOP_RATIO")
_CLOSED = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")


def read_structure_set(path: Path) -> StructureSet:
    """Points and open lines enclose nothing, so a structure of those has no outlines."""
    with opened(path, "structure set") as file:
        if file.get("Modality") != "RTSTRUCT":
            raise InputError(f"{path.name} is no RTSTRUCT.")
        return _structure_set(file)


def is_structure_set(path: Path) -> bool:
    return path.is_file() and any(file.get("Modality") == "RTSTRUCT" for file in dicom_files(path))


def drawn_on(file: Dataset) -> list[str]:
    """The UIDs of the series that an RTSTRUCT refers to."""
    return [series.get("SeriesInstanceUID", "") for series in _referenced_series(file)]


def is_drawn_on(file: Dataset, scan: Series) -> bool:
    """By the series' UID or its slices', as an anonymiser can miss one of them."""
    return scan.header.series_uid in drawn_on(file) or any(set(uids) & set(scan.image_uids) for uids in slices_of(file))


def slices_of(file: Dataset) -> list[list[str]]:
    """The UIDs of the slices that an RTSTRUCT refers to, for each of its series."""
    return [referenced_uids(series, "ContourImageSequence") for series in _referenced_series(file)]


def _referenced_series(file: Dataset) -> Iterator[Dataset]:
    for frame in file.get("ReferencedFrameOfReferenceSequence", []):
        for study in frame.get("RTReferencedStudySequence", []):
            yield from study.get("RTReferencedSeriesSequence", [])


def _structure_set(file: Dataset) -> StructureSet:
    named = file.StructureSetROISequence
    if len(frames := {roi.get("ReferencedFrameOfReferenceUID") for roi in named} - {None, ""}) > 1:
        raise InputError("The RTSTRUCT's structures lie in several frames of reference. Export one scan's alone.")
    file.FrameOfReferenceUID = next(iter(frames), file.get("FrameOfReferenceUID", ""))
    drawn = {item.ReferencedROINumber: item for item in file.ROIContourSequence}
    # The standard demands these, and they come last: without them the file was cut short, and overrides are lost.
    observed = {item.ReferencedROINumber: item for item in file.RTROIObservationsSequence}
    names = distinct(str(roi.get("ROIName") or roi.ROINumber).strip() for roi in named)
    rois = (
        _roi(int(roi.ROINumber), name, *(items.get(roi.ROINumber, Dataset()) for items in (drawn, observed)))
        for roi, name in zip(named, names, strict=True)
    )
    label, scan_uid = str(file.get("StructureSetLabel") or ""), next(iter(drawn_on(file)), "")
    return StructureSet(tuple(rois), read_header(file), file.get("SOPInstanceUID", ""), label, scan_uid)


def _roi(number: int, name: str, drawn: Dataset, observed: Dataset) -> Roi:
    stated = {
        one.get("ROIPhysicalProperty"): one.get("ROIPhysicalPropertyValue")
        for one in observed.get("ROIPhysicalPropertiesSequence", [])
    }
    density_kind = next((kind for kind in _DENSITIES if stated.get(kind) is not None), Roi.density_kind)
    density = None if stated.get(density_kind) is None else float(stated[density_kind])
    red, green, blue = (min(max(int(part), 0), 255) for part in drawn.get("ROIDisplayColor") or Roi.colour)
    kind = observed.get("RTROIInterpretedType") or ""
    return Roi(number, name, tuple(_outlines(drawn)), kind, (red, green, blue), density, density_kind)


def _outlines(drawn: Dataset) -> Iterator[Outline]:
    for contour in drawn.get("ContourSequence", []):
        if contour.get("ContourGeometricType") in _CLOSED and (data := contour.get_item("ContourData")) and data.value:
            # pydicom would make an object of each number, which takes ten times as long.
            corners_mm = np.array(data.value.rstrip(b"\0").split(b"\\"), float).reshape(-1, 3)
            if not np.isfinite(corners_mm).all():
                raise ValueError
            if len(corners_mm) > 2:
                yield corners_mm
