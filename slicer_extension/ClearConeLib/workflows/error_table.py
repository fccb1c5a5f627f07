"""HU errors against the registered CT: in the body, by tissue and by segment."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ClearConeLib.workflows.comparison import Comparison, Members

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Row:
    """Figures are None for a segment that lies outside the compared region."""

    name: str
    is_segment: bool
    members: Members
    cbct_mae_hu: float | None
    sct_mae_hu: float | None
    sct_bias_hu: float | None


class ErrorTable:
    def __init__(self, comparison: Comparison, segments: Sequence[tuple[str, Members]], sct: NDArray[Any]) -> None:
        self._comparison = comparison
        before_hu, after_hu = comparison.cbct_errors_hu, comparison.errors_hu(sct)
        body, *tissues = comparison.tissues().items()
        self.rows = [
            Row(name, is_segment, members, _mae(before_hu[members]), _mae(after_hu[members]), _mean(after_hu[members]))
            for is_segment, parts in ((False, [body]), (True, segments), (False, tissues))
            for name, members in parts
        ]

    def slice_mae_hu(self, voxels: NDArray[Any], index: int) -> list[float | None]:
        """Each row's error in a volume that holds just the slice at `index`."""
        errors_hu, span = self._comparison.errors_hu(voxels, index), self._comparison.span(index)
        in_slice = (row.members[slice(*np.searchsorted(row.members, (span.start, span.stop)))] for row in self.rows)
        return [_mae(errors_hu[members - span.start]) for members in in_slice]

    def as_csv(self) -> bytes:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(["region", "kind", "voxels", "cbct_mae_hu", "sct_mae_hu", "sct_mean_error_hu"])
        for row in self.rows:
            name = f"'{row.name}" if row.name.startswith(_FORMULA_STARTS) else row.name  # or a spreadsheet would run it
            figures = ("" if hu is None else f"{hu:.1f}" for hu in (row.cbct_mae_hu, row.sct_mae_hu, row.sct_bias_hu))
            writer.writerow([name, "segment" if row.is_segment else "tissue", len(row.members), *figures])
        return text.getvalue().encode("utf-8-sig")


def _mean(values: NDArray[np.float32]) -> float | None:
    return float(values.mean(dtype=np.float64)) if values.size else None


def _mae(errors_hu: NDArray[np.float32]) -> float | None:
    return _mean(np.abs(errors_hu))
