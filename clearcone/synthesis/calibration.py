"""Whether a scan's HU are right as they are, and the gain that one gets whose are not."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from clearcone.compute.device import Network, Runtime
from clearcone.progress import silent
from clearcone.records.levels import NORMAL_TISSUE_ATTENUATION, soft_tissue_level
from clearcone.records.scan import Scan
from clearcone.synthesis.grid import WorkingGrid
from clearcone.synthesis.model import load_model
from clearcone.synthesis.working_scan import WorkingScan
from clearcone.translators.shading import KNOT_PX, correct
from clearcone.units import AIR_HU, HU_PER_ATTENUATION, TISSUE_FROM_ATTENUATION, WORKING_PIXEL_MM

CALIBRATED_BELOW_HU, UNCALIBRATED_FROM_HU = 20, 40  # real CT moves by under 20, and most real CBCT by over 90
_PLASTIC_LEVELS, _LARGEST_PHANTOM_MM2 = (1.0, 1.14), 40_000


def shading_change_hu(scan: Scan) -> float:
    """How far the shipped shading correction would move a scan's tissue."""
    model = load_model("shading", "cpu")
    working = WorkingScan(scan, "ct", model.runtime.device)
    if not working.occupied or working.scale.gain != 1:
        return np.inf
    with torch.inference_mode():
        return _change_hu(_some_slices(working, working.grid()), model.run_shading, model.runtime)


def normalising_gain(scan: WorkingScan, grid: WorkingGrid, run_shading: Network, runtime: Runtime) -> float:
    """It gives the network every scanner's soft tissue at one level, so that a scanner's own gain changes nothing.

    A scan that needs next to no correction is calibrated, and knows its level better than the network could.
    """
    canvas = _some_slices(scan, grid)
    if (level := soft_tissue_level(F.avg_pool2d(canvas, KNOT_PX).cpu().numpy())) < TISSUE_FROM_ATTENUATION:
        return 1.0
    change_hu = _change_hu(canvas, run_shading, runtime) if scan.scale.gain == 1 else np.inf
    share = np.interp(change_hu, (CALIBRATED_BELOW_HU, UNCALIBRATED_FROM_HU), (0, 1))
    if share and scan.scale.gain == 1 and _is_calibrated_phantom(canvas, level):
        return 1.0
    return float((NORMAL_TISSUE_ATTENUATION / level) ** share)


def _is_calibrated_phantom(canvas: Tensor, level: float) -> bool:
    """Its plastic is denser than soft tissue, and scaling it to that would spoil every rod."""
    area_mm2 = float((canvas > TISSUE_FROM_ATTENUATION).sum((1, 2, 3)).median()) * WORKING_PIXEL_MM**2
    if not (_PLASTIC_LEVELS[0] < level < _PLASTIC_LEVELS[1] and area_mm2 < _LARGEST_PHANTOM_MM2):
        return False
    # These load scipy, which a patient's translation need not wait for.
    from clearcone.synthesis.catphan import is_catphan
    from clearcone.synthesis.stack import Stack

    hu = canvas[:, 0, ::2, ::2].cpu().numpy() * HU_PER_ATTENUATION + AIR_HU
    return is_catphan(Stack(hu, (2 * WORKING_PIXEL_MM,) * 2, 1.0))


def _some_slices(scan: WorkingScan, grid: WorkingGrid) -> Tensor:
    numbers = sorted({scan.occupied[len(scan.occupied) * quarter // 4] for quarter in (1, 2, 3)})
    return grid.to_canvas(scan.slices(numbers).values)


def _change_hu(canvas: Tensor, run_shading: Network, runtime: Runtime) -> float:
    knots = runtime.in_batches(lambda some: run_shading(canvas[some]), list(range(len(canvas))), silent)
    change = correct(canvas, torch.cat(knots))[0] - canvas
    return HU_PER_ATTENUATION * float(change[canvas > TISSUE_FROM_ATTENUATION].abs().mean().nan_to_num())
