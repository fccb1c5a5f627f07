"""An archive from a simulated scanner with a fault that the shipped models never saw, for `clearcone adapt`.

python -m benchmarks.adapt write ARCHIVE CT...
python -m benchmarks.adapt score ARCHIVE MODEL...

A CT under a folder named `validation` becomes a patient who is held out. Those are scored against the day's true
anatomy, which `adapt` does not read.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import clearcone
from benchmarks.changed_patients import SCANNER
from clearcone.config import updated
from clearcone.simulation import inserts
from clearcone.simulation.config import AnatomyConfig
from clearcone.simulation.draws import Draws
from clearcone.simulation.phantom import scanned
from clearcone.simulation.shapes import coordinates_mm, radius_mm, resample
from clearcone.synthesis.stack import Stack, mean
from clearcone.synthesis.working_scan import WorkingScan
from clearcone.training.slicing import centred_slices
from clearcone.units import AIR_HU, HU_PER_ATTENUATION, WORKING_PIXEL_MM

BAND_DEPTH, BAND_PERIOD_MM = 0.09, 45.0
MOST_SLICES, SET_UP_ERROR_MM, DEFORMATION_MM = 30, 5.0, 3.0
USUAL_FAULTS = updated(SCANNER, {"severity": (0.3, 0.6), "large_field_mm": (450, 450)})


def with_bands(cbct: Tensor) -> Tensor:
    """Broad rings around the isocentre, as from a gain calibration that no longer fits the bow-tie filter."""
    return cbct * (1 + BAND_DEPTH * torch.sin(2 * torch.pi * radius_mm(cbct) / BAND_PERIOD_MM))


def on_the_day(ct: Tensor) -> Tensor:
    """Shifted and bent, and with other gas."""
    draw, (x, y) = Draws(ct[:1]), coordinates_mm(ct)
    shift_mm = DEFORMATION_MM * draw.smooth_field(ct, (5, 5), channels=2) + SET_UP_ERROR_MM * torch.randn(1, 2, 1, 1)
    shift_mm = shift_mm.expand(len(ct), -1, -1, -1)
    today = resample(ct, x + shift_mm[:, :1], y + shift_mm[:, 1:])
    return today + inserts.gas_pocket(today, inserts.soft_tissue(today), AnatomyConfig())


def write(archive: str, *paths: str) -> None:
    for seed, path in enumerate(map(Path, paths)):
        scan = WorkingScan(clearcone.read_scan(path), "ct", torch.device("cpu"))
        slices = centred_slices(scan, scan.grid(), scan.occupied, None, is_cbct=True)
        gap_mm = float(np.ptp([first[2] for first in slices.geometry.first_pixels_mm[:2]]))
        start = max(0, (len(slices.slices) - MOST_SLICES) // 2)
        ct = slices.slices[start : start + MOST_SLICES, None]
        torch.manual_seed(seed)
        cbct, truth = scanned(on_the_day(ct), seed, USUAL_FAULTS, noise=0)
        folder = Path(archive, "validation" if "validation" in path.parts else "train", f"patient-{seed}")
        for name, values in (("ct", ct), ("cbct", with_bands(cbct)), ("truth", truth)):
            hu = np.rint(values[:, 0].numpy() * HU_PER_ATTENUATION + AIR_HU)
            clearcone.write_volume(Stack(hu, (WORKING_PIXEL_MM,) * 2, gap_mm).as_scan(), folder / f"{name}.nii.gz")


def score(archive: str, *models: str) -> None:
    for model in models:
        errors_hu = []
        for folder in sorted(Path(archive, "validation").iterdir()):
            truth = Stack.of(clearcone.read_scan(folder / "truth.nii.gz"))
            sct = Stack.of(clearcone.translate(clearcone.read_scan(folder / "cbct.nii.gz"), model))
            errors_hu.append(mean(np.abs(sct.hu - truth.hu)[truth.body]))
        print(f"{model}: {np.mean(errors_hu):.1f} HU, the mean of {', '.join(f'{hu:.1f}' for hu in errors_hu)}")


if __name__ == "__main__":
    task, *words = sys.argv[1:]
    (write if task == "write" else score)(*words)
