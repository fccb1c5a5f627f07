"""Whose scan it is. An export gets its patient here, in Slicer, so no name or ID ever reaches the server."""

from __future__ import annotations

import io
from collections.abc import Mapping

import numpy as np
import pydicom
import slicer
from pydicom.datadict import dictionary_VR
from pydicom.tag import Tag

from ClearConeLib.errors import ExplainedError
from ClearConeLib.grid import SWAP_LPS_RAS, transformed
from ClearConeLib.volumes import Node, Scan

_KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientPosition", "KVP"),
    *("StudyInstanceUID", "StudyID", "StudyDate", "StudyTime", "StudyDescription"),
    *("AccessionNumber", "ReferringPhysicianName"),
)
_FRAME_KEYWORDS = ("FrameOfReferenceUID", "PositionReferenceIndicator")
_SAME_PLACE_MM = 0.1


def attribute_of(node: Node, keyword: str) -> str:
    """Empty unless the volume was loaded from Slicer's DICOM database."""
    instances = _instances(node)
    return _value(instances[0], keyword) if instances else ""


def identity_of(cbct: Scan) -> dict[str, str]:
    """The frame of reference is kept only while the voxels lie where the DICOM files put them."""
    instances = _instances(cbct.node)
    if not instances:
        return {}
    if not _value(instances[0], "StudyInstanceUID"):
        raise ExplainedError(
            "The CBCT's series is not in Slicer's DICOM database. Import it, to export for its patient."
        )
    keywords = (*_KEYWORDS, *(_FRAME_KEYWORDS if _is_unmoved(cbct, instances) else ()))
    return {keyword: value for keyword in keywords if (value := _value(instances[0], keyword))}


def with_identity(file: bytes, identity: Mapping[str, str]) -> bytes:
    dataset, written = pydicom.dcmread(io.BytesIO(file)), io.BytesIO()
    for keyword, value in identity.items():  # as the source has them, valid or not: they tie the series to its patient
        dataset.add(pydicom.DataElement(keyword, dictionary_VR(keyword), value, validation_mode=pydicom.config.IGNORE))
    dataset.save_as(written)
    return written.getvalue()


def _instances(node: Node) -> list[str]:
    return (node.GetAttribute("DICOM.instanceUIDs") or "").split()


def _value(instance: str, keyword: str) -> str:
    tag = Tag(keyword)
    return slicer.dicomDatabase.instanceValue(instance, f"{tag.group:04X},{tag.element:04X}")


def _is_unmoved(cbct: Scan, instances: list[str]) -> bool:
    """Compares the first voxel of both end slices, and the slices' directions."""
    grid = cbct.grid
    ends = [_numbers(instance, "ImagePositionPatient") for instance in (instances[0], instances[-1])]
    directions = _numbers(instances[0], "ImageOrientationPatient")
    if [len(numbers) for numbers in (*ends, directions)] != [3, 3, 6]:
        return False
    ends_mm = transformed(SWAP_LPS_RAS, ends)
    own_mm = transformed(grid.ijk_to_ras, [(0, 0, 0), (0, 0, grid.shape[0] - 1)])
    are_ends_kept = any(np.allclose(one, ends_mm, rtol=0, atol=_SAME_PLACE_MM) for one in (own_mm, own_mm[::-1]))
    return are_ends_kept and np.allclose(grid.lps_directions.T[:2].ravel(), directions, atol=1e-3)


def _numbers(instance: str, keyword: str) -> list[float]:
    return [float(number) for number in _value(instance, keyword).split("\\") if number]
