"""The patient and the frame of reference of a CBCT, for the series that the server made of it."""

from __future__ import annotations

import io
from collections.abc import Iterable

import numpy as np
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom.tag import Tag

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.aliases import Aliases
from ClearConeLib.scene.dicom import FOR_AN_EXPORT, instances_of, missing_source, open_database, path_of
from ClearConeLib.scene.dicom_files import restore_aliases, with_attributes
from ClearConeLib.scene.grid import transformed
from ClearConeLib.scene.volumes import Scan, voxels_of

_OF_THE_FRAME = ("FrameOfReferenceUID", "PositionReferenceIndicator")
_SAME_PLACE_MM = 0.2  # some scanners round each position to a tenth


class ExportedPatient:
    """It touches the scene only when built."""

    def __init__(self, cbct: Scan) -> None:
        if problem := missing_source(cbct.node):
            raise ExplainedError(problem)
        self.source, self.aliases = path_of(cbct.node), Aliases()
        self.keeps_frame = bool(self.source) and _lies_as_its_files(cbct)

    def write_into(self, content: bytes, keywords: Iterable[str]) -> bytes:
        """`keywords` are the attributes that the server leaves to the CBCT."""
        if not self.source:
            return content
        file = pydicom.dcmread(io.BytesIO(content))
        not_ours = (*FOR_AN_EXPORT, *(() if self.keeps_frame else _OF_THE_FRAME))
        restore_aliases(file, self.aliases)
        return with_attributes(file, self.source, (keyword for keyword in keywords if keyword not in not_ours))


def _lies_as_its_files(cbct: Scan) -> bool:
    """Compares the first voxel of every slice, and the slices' directions."""
    grid, instances = cbct.grid, instances_of(cbct.node)
    positions = [_numbers(instance, "ImagePositionPatient") for instance in instances]
    directions = _numbers(instances[0], "ImageOrientationPatient")
    if len(positions) != grid.shape[0] or {len(one) for one in positions} != {3} or len(directions) != 6:
        return False
    stated_mm = np.array(positions)
    _check_is_evenly_stacked(cbct, stated_mm, np.cross(directions[:3], directions[3:]))
    own_mm = transformed(grid.ijk_to_lps, [(0, 0, number) for number in range(len(positions))])
    is_in_place = any(np.allclose(one, stated_mm, rtol=0, atol=_SAME_PLACE_MM) for one in (own_mm, own_mm[::-1]))
    return is_in_place and np.allclose(grid.lps_directions.T[:2].ravel(), directions, atol=1e-3)


def _check_is_evenly_stacked(cbct: Scan, stated_mm: NDArray[np.float64], normal: NDArray[np.float64]) -> None:
    """Slicer stacks uneven or sheared slices evenly, and mends that with a parent transform, which no export has.

    Once that transform is hardened, the worst slice no longer holds its file's pixels.
    """
    even_mm = np.linspace(
        stated_mm[0], stated_mm[0] + normal * (normal @ (stated_mm[-1] - stated_mm[0])), len(stated_mm)
    )
    errors_mm = np.linalg.norm(stated_mm - even_mm, axis=1)
    if errors_mm[worst := int(errors_mm.argmax())] <= _SAME_PLACE_MM:
        return
    path, voxels = path_of(cbct.node, worst), voxels_of(cbct.node)
    stored = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO"))[0] if path else None
    if stored is None or any(np.array_equal(one[worst], stored) for one in (voxels, voxels[::-1])):
        raise ExplainedError(
            f"The CBCT's slices are unevenly spaced or sheared, so an export would be up to {errors_mm[worst]:.1f} mm "
            "off. In Data, harden the acquisition transform that Slicer gave the CBCT, and make the synthetic CT again."
        )


def _numbers(instance: str, keyword: str) -> list[float]:
    tag = Tag(keyword)
    text = open_database().instanceValue(instance, f"{tag.group:04X},{tag.element:04X}")
    return [float(number) for number in text.split("\\") if number]
