"""The scans that are timed."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

import clearcone
from clearcone.operations.demo import simulated_scans

_LENGTH_MM, _SIMULATED_SLICES, _SEED = 200.0, 20, 7


@dataclass(frozen=True)
class Case:
    name: str
    cbct: Path
    ct: Path | None = None


def real_case(cbct: Path, ct: Path | None = None) -> Case:
    return Case(f"{cbct.parent.name} {_size(clearcone.read_volume(cbct))}", cbct, ct)


def phantom_case(folder: Path, side_px: int, slices: int, ct_shift_mm: tuple[float, ...] = (6, -4, 5)) -> Case:
    """The simulated torso on a grid of this size, with a planning CT that lies a little off."""
    cbct, ct = (_on_grid(image, side_px, slices) for image in _phantom())
    ct.SetOrigin(ct_shift_mm)
    paths = [folder / _size(cbct) / f"{name}.nii.gz" for name in ("cbct", "ct")]
    for image, path in zip((cbct, ct), paths, strict=True):
        clearcone.write_volume(image, path)
    return Case(f"Phantom {_size(cbct)}", *paths)


@cache
def _phantom() -> tuple[sitk.Image, sitk.Image]:
    return simulated_scans(_SIMULATED_SLICES, _LENGTH_MM / (_SIMULATED_SLICES - 1), _SEED)


def _on_grid(image: sitk.Image, side_px: int, slices: int) -> sitk.Image:
    size = (side_px, side_px, slices)
    spacing_mm = np.multiply(np.subtract(image.GetSize(), 1), image.GetSpacing()) / np.subtract(size, 1)
    return sitk.Resample(image, size, outputSpacing=spacing_mm.tolist())


def _size(image: sitk.Image) -> str:
    return "×".join(map(str, image.GetSize()))
