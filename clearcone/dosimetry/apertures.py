"""What jaws, leaves and blocks let through, in the collimator's plane at the isocentre."""

import numpy as np
import torch
from torch import Tensor

from clearcone.dosimetry.cells import centres, overlaps
from clearcone.dosimetry.delivery import Moments, at
from clearcone.records.plan import Bank, Beam, Block, Floats

_PIXELS_AT_ONCE = 2**19
_BLOCK_SAMPLES = 3
_REACH_RANGE_MM = (200.0, 300.0)


def transmitted(
    beam: Beam,
    moments: Moments,
    edges_mm: tuple[Tensor, Tensor],
    *,
    leaves: float = 0.0,
    jaws: float = 0.0,
    blocks: float = 0.0,
    leaf_gap_mm: float = 0.0,
) -> Tensor:
    """The share of the meterset that reaches each pixel, by Y and X. The keywords say what each part lets through."""
    total = torch.zeros(len(edges_mm[1]) - 1, len(edges_mm[0]) - 1)
    step = max(1, _PIXELS_AT_ONCE // total.numel())
    for first in range(0, len(moments.shares), step):
        some = moments[first : first + step]
        parts = [
            _passed(bank, some, edges_mm, *((jaws, 0.0) if bank.is_jaws else (leaves, leaf_gap_mm)))
            for bank in beam.banks
        ]
        product = torch.tensor(some.shares).float()[:, None, None]
        for part in sorted(parts, key=Tensor.numel):
            product = product * part
        total += product.sum(0)
    return total * _past_blocks(beam.blocks, edges_mm, blocks) if beam.blocks else total


def _passed(bank: Bank, moments: Moments, edges_mm: tuple[Tensor, Tensor], leak: float, gap_mm: float) -> Tensor:
    along_mm, across_mm = edges_mm[bank.axis], edges_mm[1 - bank.axis]
    start_mm, end_mm = (torch.tensor(at(bank.positions_mm, one)).float() for one in (moments.starts, moments.ends))
    rows = None if bank.boundaries_mm is None else overlaps(across_mm, torch.tensor(bank.boundaries_mm).float())
    if rows is not None:
        used = rows.any(0)
        rows, start_mm, end_mm = rows[:, used], start_mm[..., used], end_mm[..., used]
    tips_mm = (start_mm + end_mm) / 2 + torch.tensor([[-gap_mm / 2], [gap_mm / 2]])
    # A tip that moves evenly over a pixel leaves a ramp.
    ramp_mm = torch.hypot((end_mm - start_mm)[..., None], along_mm.diff())
    beyond = (tips_mm[..., None] - centres(along_mm)).div_(ramp_mm).clamp_(-0.5, 0.5)
    is_open = (beyond[:, 1] - beyond[:, 0]).clamp_(min=0).mul_(1 - leak)
    passed = (is_open if rows is None else rows @ is_open).add_(leak)
    return passed.mT if bank.axis else passed


def _past_blocks(blocks: tuple[Block, ...], edges_mm: tuple[Tensor, Tensor], usual_leak: float) -> Tensor:
    """Several apertures are holes in one block, and each shield comes on top."""
    within = (torch.arange(_BLOCK_SAMPLES) + 0.5) / _BLOCK_SAMPLES
    x_mm, y_mm = ((one[:-1, None] + one.diff()[:, None] * within).ravel().numpy() for one in edges_mm)
    holes: list[Floats] = []
    shields: list[Floats] = []
    for block in blocks:
        leak = usual_leak if block.transmission is None or not usual_leak else block.transmission
        is_open = _is_inside(block.outline_mm, x_mm, y_mm) == block.is_aperture
        (holes if block.is_aperture else shields).append(np.where(is_open, 1, leak))
    passed = np.prod([*shields, *([np.max(holes, 0)] if holes else [])], 0)
    return torch.nn.functional.avg_pool2d(torch.tensor(passed).float()[None], _BLOCK_SAMPLES)[0]


def _is_inside(corners_mm: Floats, x_mm: Floats, y_mm: Floats) -> np.typing.NDArray[np.bool_]:
    """By the even-odd rule."""
    inside = np.zeros((len(y_mm), len(x_mm)), bool)
    for (x0, y0), (x1, y1) in zip(corners_mm, np.roll(corners_mm, 1, 0), strict=True):
        if (rows := (y0 > y_mm) != (y1 > y_mm)).any():
            inside[rows] ^= x_mm < (x0 + (y_mm[rows] - y0) * (x1 - x0) / (y1 - y0))[:, None]
    return inside


def reach_mm(beam: Beam) -> float:
    """How far from the axis its fluence is worked out: as far as its jaws and leaves get, within limits."""
    ends = [one for bank in beam.banks for one in (bank.positions_mm, bank.boundaries_mm) if one is not None]
    return float(np.clip(max((np.abs(one).max() for one in ends), default=0), *_REACH_RANGE_MM))
