"""What a result has to show. `reports` draws it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

SOFT_TISSUE_WINDOW_HU = (-400, 400)


@dataclass(frozen=True, eq=False)
class SliceRow:
    """Slices in grey and differences in colour, side by side and by their titles."""

    title: str
    slices: Mapping[str, NDArray[Any]]
    differences: Mapping[str, NDArray[Any]]
    aspect: float = 1.0  # a pixel's height over its width
    window_hu: tuple[float, float] = SOFT_TISSUE_WINDOW_HU

    def __post_init__(self) -> None:
        for name in ("slices", "differences"):  # a view would keep its whole volume in memory
            object.__setattr__(self, name, {title: hu.copy() for title, hu in getattr(self, name).items()})


@dataclass(frozen=True, eq=False)
class NoiseSpectra:
    frequencies_per_mm: NDArray[Any]
    powers_hu2_mm2: Mapping[str, NDArray[Any]]


Picture = SliceRow | NoiseSpectra
