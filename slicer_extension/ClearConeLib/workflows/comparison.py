"""The planning CT on the CBCT's grid, and errors against it in the region that both scans show."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ClearConeLib.scene.colour_maps import CLEAR
from ClearConeLib.scene.grid import SWAP_LPS_RAS, Grid, transformed
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.settings import Settings

Members = NDArray[np.intp]  # sorted places in a list of the region's voxels


@dataclass(frozen=True)
class Site:
    """A site's own terms for a comparison. Without them, the server's hold."""

    tolerances: Mapping[str, float] = field(default_factory=dict)
    density_table: str = ""  # a CSV file's text

    @property
    def checksum(self) -> int:
        return zlib.crc32(repr((sorted(self.tolerances.items()), self.density_table)).encode())


class Comparison:
    """It lists the region's voxels slice by slice, so that one slice's figures cost only that slice."""

    def __init__(self, archive: Archive, grid: Grid, settings: Settings, site: Site) -> None:
        self.archive, self._grid = archive, grid
        self.settings, self.site = settings, site  # for which the archive's report and verdict hold
        self.transform = archive.transform()
        self.registered_ct = archive.volume("registered_ct.nii.gz")[0]
        tissue_labels = archive.volume("tissues.nii.gz")[0]
        self._region = tissue_labels > 0
        self._slice_starts = np.cumsum([0, *grid.by_slice(self._region).sum((1, 2))])
        self._ct_hu = self._inside(self.registered_ct)
        self._labels = self._inside(tissue_labels)
        self.cbct_errors_hu = self.errors_hu(archive.volume("cbct.nii.gz")[0])

    def tissues(self) -> dict[str, Members]:
        """As the server tells them apart."""
        figures = self.archive.figures
        labels = {name.capitalize(): figures["tissue_labels"][name] for name in figures["sct"]["tissues"]}
        tissues = {name: np.flatnonzero(self._labels == label) for name, label in labels.items()}
        return {"Body": np.arange(len(self._labels)), **tissues}

    def span(self, index: int | None) -> slice:
        """Where a slice is in the list of the region's voxels. None stands for all slices."""
        return slice(None) if index is None else slice(*self._slice_starts[index : index + 2])

    def errors_hu(self, voxels: NDArray[Any], index: int | None = None) -> NDArray[np.float32]:
        """Of a whole volume, or of a volume that holds just the slice at `index`."""
        return self._inside(voxels, index) - self._ct_hu[self.span(index)]

    def difference(self, voxels: NDArray[Any], index: int | None = None) -> NDArray[np.int16]:
        difference = np.full(voxels.shape, CLEAR, np.int16)
        self._grid.by_slice(difference)[self._mask(index)] = self.errors_hu(voxels, index).clip(CLEAR + 1, -CLEAR - 1)
        return difference

    @cached_property
    def cbct_positions_mm(self) -> NDArray[np.float32]:
        """Of the region's voxels, in the CBCT's frame."""
        kji = list(np.nonzero(self._mask(None)))
        kji.insert(2 - self._grid.slice_axis, kji.pop(0))
        return transformed(self._grid.ijk_to_ras, np.stack(kji[::-1], 1)).astype(np.float32)

    @cached_property
    def ct_positions_mm(self) -> NDArray[np.float32]:
        """Where the registration took them from."""
        grid = self._grid
        shifts = sitk.TransformToDisplacementField(
            self.transform,
            sitk.sitkVectorFloat32,
            grid.shape[::-1],
            grid.ijk_to_lps[:3, 3].tolist(),
            grid.spacing_mm.tolist(),
            grid.lps_directions.ravel().tolist(),
        )
        shifts_mm = self._inside(sitk.GetArrayViewFromImage(shifts)) * np.diag(SWAP_LPS_RAS)[:3].astype(np.float32)
        return self.cbct_positions_mm + shifts_mm

    def _mask(self, index: int | None) -> NDArray[np.bool_]:
        return self._grid.by_slice(self._region)[slice(None) if index is None else slice(index, index + 1)]

    def _inside(self, voxels: NDArray[Any], index: int | None = None) -> NDArray[np.float32]:
        return self._grid.by_slice(voxels)[self._mask(index)].astype(np.float32)
