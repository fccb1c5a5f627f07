"""The slice cache: one array of centred slices for each scan, and an index. It holds no patients' names."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from clearcone.config import read_json
from clearcone.errors import InputError

INDEX = "index.json"
FORMAT_VERSION = 1
STEPS_PER_ATTENUATION = 1000
TRAIN, VALIDATION = "train", "validation"
_DEPTH_POWER = 0.6  # a long scan counts for more than a single slice, but far from slice for slice


class Split:
    """The slices of some patients. They stay on disk, so a cache may be larger than memory."""

    def __init__(self, files: list[Path], depths: list[int], patients: int) -> None:
        self._files, self._depths = files, depths
        self.patients, self.slices = patients, sum(depths)

    def draw(self, count: int, device: torch.device) -> Tensor:
        """Random slices, in relative attenuation."""
        weights = torch.tensor(self._depths) ** _DEPTH_POWER
        slices = [
            np.load(self._files[scan], mmap_mode="r")[int(torch.randint(self._depths[scan], ()))]
            for scan in torch.multinomial(weights, count, replacement=True).tolist()
        ]
        return torch.from_numpy(np.stack(slices))[:, None].to(device) / STEPS_PER_ATTENUATION


@dataclass(frozen=True)
class SliceCache:
    modality: str
    train: Split
    validation: Split
    ct_centres: dict[str, Split]  # of the training patients
    cbct_centres: dict[str, Split]

    @classmethod
    def open(cls, folder: Path) -> "SliceCache":
        if not (folder / INDEX).is_file():
            raise InputError(f"{folder} is not a slice cache. Make one with `clearcone prepare`.")
        index = read_json(folder / INDEX)
        if index.get("format") != FORMAT_VERSION:
            raise InputError(f"{folder} has another cache format. Make it again with `clearcone prepare`.")

        def split(**wanted: object) -> Split:
            scans = [scan for scan in index["scans"] if wanted.items() <= scan.items()]
            patients = len({scan["patient"] for scan in scans})
            return Split([folder / scan["file"] for scan in scans], [scan["slices"] for scan in scans], patients)

        def centres(is_cbct: bool) -> dict[str, Split]:
            names = sorted({scan["centre"] for scan in index["scans"]} - {""})
            splits = {name: split(split=TRAIN, centre=name, is_cbct=is_cbct) for name in names}
            return {name: one for name, one in splits.items() if one.slices}

        train, validation = (split(split=name, is_cbct=False) for name in (TRAIN, VALIDATION))
        return cls(index["modality"], train, validation, centres(is_cbct=False), centres(is_cbct=True))
