"""One scan's slices as the cache stores them: on the working grid, and a CT's each centred on its tissue."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.errors import InputError
from clearcone.records.geometry import AxialView, has_same_grid
from clearcone.records.masks import Mask
from clearcone.records.pairing import check_pair
from clearcone.records.scan import Scan
from clearcone.synthesis.grid import WorkingGrid
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.working_scan import WorkingScan
from clearcone.training.cache import STEPS_PER_ATTENUATION, Geometry, Vector
from clearcone.training.sources import Source
from clearcone.units import AIR_HU, CANVAS_PX, HU_PER_ATTENUATION, TISSUE_FROM_ATTENUATION

_CLOSEST_SLICES_MM = 3.0
_LEAST_TISSUE_SHARE = 0.01


@dataclass(frozen=True)
class CentredSlices:
    slices: Tensor
    geometry: Geometry
    pair: Tensor | None  # the registered CT and the mask

    def store(self, folder: Path, name: str) -> dict[str, Any]:
        """Writes the arrays, and returns what the index says of them."""
        entry: dict[str, Any] = {"slices": len(self.slices), "geometry": self.geometry.model_dump()}
        for key, file, values in (("file", f"{name}.npy", self.slices), ("pair_file", f"{name}-pair.npy", self.pair)):
            if values is not None:
                np.save(folder / file, (values * STEPS_PER_ATTENUATION).round().clamp(max=2**15 - 1).short().numpy())
                entry[key] = file
        return entry


def source_slices(source: Source, as_read: Scan, modality: str) -> CentredSlices:
    scan = WorkingScan(as_read, modality, torch.device("cpu"))
    # MR has no fixed scale to keep, and loses less when its field of view fills the canvas.
    grid = scan.grid(CANVAS_PX if modality == "mr" else 0)
    return centred_slices(scan, grid, scan.occupied, _pair_of(source, scan), is_cbct=source.is_cbct)


def centred_slices(
    scan: WorkingScan, grid: WorkingGrid, numbers: Sequence[int], pair: tuple[Hu, Mask] | None, *, is_cbct: bool
) -> CentredSlices:
    """`pair` is a CT on the scan's grid, and where it holds. A CBCT stays centred on its field, as its faults are."""
    beside = [(pair[0] - AIR_HU) / HU_PER_ATTENUATION, pair[1].astype(np.float32)] if pair else []
    kept, first_pixels_mm = [], []
    for number in numbers[:: max(1, round(_CLOSEST_SLICES_MM / scan.view.slice_mm))]:
        channels = [scan.slices([number]).values[0, 0], *(torch.tensor(part[number][scan.box]) for part in beside)]
        canvas = grid.to_canvas(torch.stack([one.to(channels[0].device) for one in channels])).cpu()
        tissue = (canvas[0] > TISSUE_FROM_ATTENUATION).nonzero()
        if len(tissue) > _LEAST_TISSUE_SHARE * CANVAS_PX**2:
            row, column = [side // 2 for side in grid.shape_px] if is_cbct else tissue.float().mean(0).long().tolist()
            kept.append(F.pad(canvas, [CANVAS_PX // 2] * 4)[:, row : row + CANVAS_PX, column : column + CANVAS_PX])
            first_pixels_mm.append(_position_mm(scan, grid, number, row - CANVAS_PX // 2, column - CANVAS_PX // 2))
    if not kept:
        raise InputError("It shows no tissue.")
    corner_mm, below_mm, beside_mm = (np.array(_position_mm(scan, grid, 0, *at)) for at in ((0, 0), (1, 0), (0, 1)))
    geometry = Geometry(first_pixels_mm=first_pixels_mm, down_mm=below_mm - corner_mm, across_mm=beside_mm - corner_mm)
    slices = torch.stack(kept)
    if not pair:
        return CentredSlices(slices[:, 0], geometry, None)
    return CentredSlices(slices[:, 0], geometry, torch.stack([slices[:, 1], (slices[:, 2] > 0.5).float()], 1))


def _pair_of(source: Source, scan: WorkingScan) -> tuple[Hu, Mask] | None:
    """Nothing, unless the CT lies on the CBCT's grid."""
    if not source.registered_ct or not has_same_grid((ct := source.registered_ct.read()).image, scan.view.image):
        return None
    check_pair(source.scan.header, ct.header)
    stack, mask = Stack.of(ct), source.mask.read().image if source.mask else None
    holds = AxialView(mask).voxels > 0 if mask is not None and has_same_grid(mask, ct.image) else stack.body
    return stack.hu, holds


def _position_mm(scan: WorkingScan, grid: WorkingGrid, number: int, row: int, column: int) -> Vector:
    index = np.add(grid.scan_index(row, column), [side.start for side in scan.box])
    x, y, z, *_ = (*scan.view.position_mm([number, *index]), 0.0)  # a 2D image has no height
    return x, y, z
