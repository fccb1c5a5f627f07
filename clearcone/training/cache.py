"""The slice cache: one array of centred slices for each scan, and an index. It holds no patients' names."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from clearcone.config import Checked, parsed, read_json, write_json
from clearcone.errors import InputError

INDEX = "index.json"
FORMAT_VERSION = 2
STEPS_PER_ATTENUATION = 1000
TRAIN, VALIDATION = "train", "validation"
_DEPTH_POWER = 0.6  # a long scan counts for more than a single slice, but far from slice for slice

Vector = tuple[float, float, float]


class Geometry(Checked):
    """Where the stored pixels lay in the scan, in LPS."""

    first_pixels_mm: list[Vector]  # one for each slice, as each is centred on its own tissue
    down_mm: Vector  # from one row to the next
    across_mm: Vector


class CachedScan(Checked):
    """Format 1 had no geometry and no pairs."""

    file: str
    slices: int
    patient: int
    split: str
    centre: str
    is_cbct: bool
    geometry: Geometry | None = None
    pair_file: str = ""  # for a CBCT: its registered CT and where that holds, as two channels on the same pixels


class Split:
    """The slices of some patients. They stay on disk, so a cache may be larger than memory."""

    def __init__(self, folder: Path, scans: Sequence[CachedScan]) -> None:
        self._folder, self.scans = folder, scans
        self.patients, self.slices = len({scan.patient for scan in scans}), sum(scan.slices for scan in scans)
        self.weights = torch.tensor([scan.slices for scan in scans]) ** _DEPTH_POWER  # how often each scan is drawn

    def draw(self, count: int, device: torch.device) -> Tensor:
        """Random slices, in relative attenuation."""
        return self._draw(count, device, with_pair=False)

    def draw_pairs(self, count: int, device: torch.device) -> Tensor:
        """From a split of pairs: the CBCT, its registered CT and their mask, as three channels."""
        return self._draw(count, device, with_pair=True)

    def _draw(self, count: int, device: torch.device, *, with_pair: bool) -> Tensor:
        drawn = []
        for scan in (self.scans[at] for at in torch.multinomial(self.weights, count, replacement=True).tolist()):
            number, files = int(torch.randint(scan.slices, ())), [scan.file, *[scan.pair_file] * with_pair]
            parts = [np.load(self._folder / file, mmap_mode="r")[number] for file in files]
            drawn.append(np.concatenate([part.reshape(-1, *part.shape[-2:]) for part in parts]))
        return torch.from_numpy(np.stack(drawn)).to(device) / STEPS_PER_ATTENUATION


@dataclass(frozen=True)
class SliceCache:
    modality: str
    train: Split
    validation: Split
    cbct: Split  # of the training patients, as the centres are
    ct_centres: dict[str, Split]
    cbct_centres: dict[str, Split]
    pairs: dict[str, Split]  # under TRAIN and VALIDATION

    @classmethod
    def open(cls, folder: Path) -> "SliceCache":
        if not (folder / INDEX).is_file():
            raise InputError(f"{folder} is not a slice cache. Make one with `clearcone prepare`.")
        index = read_json(folder / INDEX)
        if (version := index.get("format")) not in range(1, FORMAT_VERSION + 1):
            raise InputError(f"{folder} has the newer cache format {version}. Upgrade ClearCone to use it.")
        scans = [parsed(CachedScan, scan) for scan in index["scans"]]

        def split(name: str, *, is_cbct: bool, centre: str | None = None) -> Split:
            chosen = (scan for scan in scans if (scan.split, scan.is_cbct) == (name, is_cbct))
            return Split(folder, [scan for scan in chosen if centre in (None, scan.centre)])

        def centres(is_cbct: bool) -> dict[str, Split]:
            names = sorted({scan.centre for scan in scans} - {""})
            splits = {name: split(TRAIN, is_cbct=is_cbct, centre=name) for name in names}
            return {name: one for name, one in splits.items() if one.slices}

        sides = (TRAIN, VALIDATION)
        train, validation = (split(name, is_cbct=False) for name in sides)
        pairs = {name: Split(folder, [one for one in scans if one.pair_file and one.split == name]) for name in sides}
        cbct = split(TRAIN, is_cbct=True)
        return cls(index["modality"], train, validation, cbct, centres(is_cbct=False), centres(is_cbct=True), pairs)


def write_index(folder: Path, modality: str, scans: Sequence[CachedScan]) -> None:
    entries = [scan.model_dump() for scan in scans]
    write_json(folder / INDEX, {"format": FORMAT_VERSION, "modality": modality, "scans": entries})
