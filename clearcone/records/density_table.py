"""A scanner's table from HU to density."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class DensityTable:
    name: str
    hu: tuple[float, ...]
    density: tuple[float, ...]  # relative to water

    def __call__(self, hu: NDArray[Any]) -> NDArray[np.float64]:
        return np.interp(hu, self.hu, self.density)


DEFAULT_TABLE = DensityTable("generic, not your scanner's", (-1000, 0, 100, 1000, 3000), (0.0, 1.0, 1.07, 1.55, 2.6))
