"""A CatPhan's image quality before and after translation. The analysis is pylinac's."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from clearcone.errors import Code, InputError
from clearcone.formats.writing import write_volume
from clearcone.quality.measure import Measure
from clearcone.records.scan import Scan
from clearcone.scratch import scratch_folder

CATPHAN_MODELS = ("503", "504", "600", "604", "700")
_MOST_INSERT_ERROR_HU, _MOST_UNEVENNESS_HU, _MOST_DISTORTION_MM, _NODE_DISTANCE_MM = 40.0, 30.0, 1.0, 50.0
_MOST_DRIFT = {"HU": 20.0, "mm": 0.5}
_MOST_DRIFT_SHARE = {"Noise": 0.2, "Resolution, 50% MTF": 0.1}


@dataclass(frozen=True)
class QaFigure:
    name: str
    unit: str
    cbct: float
    sct: float
    nominal: float | None = None
    tolerance: float | None = None  # around the nominal value
    earlier: tuple[float, float] | None = None  # the CBCT's and the sCT's

    def misses(self, value: float) -> bool:
        return self.tolerance is not None and not abs(value - (self.nominal or 0)) <= self.tolerance

    def most_drift(self, earlier: float) -> float:
        return _MOST_DRIFT_SHARE[self.name] * earlier if self.name in _MOST_DRIFT_SHARE else _MOST_DRIFT[self.unit]


@dataclass(frozen=True)
class PhantomQa:
    catphan: str
    figures: tuple[QaFigure, ...]

    @classmethod
    def of(cls, cbct: Scan, sct: Scan, catphan: str | None = None) -> Self:
        """Both in int16 HU. Without `catphan`, the model is the one whose inserts and uniform section fit best."""
        with scratch_folder() as folder, warnings.catch_warnings(action="ignore"):
            for name, scan in (("cbct", cbct), ("sct", sct)):
                identity = {"PatientPosition": scan.header.patient_position or "HFS"}
                write_volume(Scan(scan.image), folder / name, identity)
            found = {
                model: one
                for model in ([catphan] if catphan else CATPHAN_MODELS)
                if (one := _analysed(folder / "cbct", model))
            }
            if not found:
                raise InputError("pylinac finds no whole CatPhan in it. The scan must cover all its modules.")
            catphan = min(found, key=lambda model: _misfit_hu(found[model]))
            if not (after := _analysed(folder / "sct", catphan)):
                raise InputError("pylinac finds the CatPhan in the CBCT, and not in the synthetic CT.")
        pairs = zip(_figures(found[catphan]), _figures(after), strict=True)
        return cls(catphan, tuple(replace(before, sct=after.cbct) for before, after in pairs))

    def against(self, earlier: Mapping[str, Any]) -> Self:
        """`earlier` is such a result, as a report has stored it."""
        values = {one["name"]: (one["cbct"], one["sct"]) for one in earlier["figures"]}
        return replace(self, figures=tuple(replace(one, earlier=values.get(one.name)) for one in self.figures))

    @property
    def measures(self) -> list[Measure]:
        """The sCT against what it should be, and both scans against the earlier report."""
        measures = [
            Measure(
                f"{one.name}, from nominal",
                abs(one.sct - (one.nominal or 0)),
                one.unit,
                at_most=one.tolerance,
                worst_case=f"sCT {one.sct:.4g}, CBCT {one.cbct:.4g}",
            )
            for one in self.figures
            if one.tolerance is not None
        ]
        for side, scan in enumerate(("CBCT", "sCT")):
            drifts = {
                one.name: abs((one.cbct, one.sct)[side] - one.earlier[side])
                / max(one.most_drift(one.earlier[side]), 1e-6)
                for one in self.figures
                if one.earlier
            }
            if drifts:
                worst = max(drifts, key=drifts.__getitem__)
                measures.append(
                    Measure(
                        f"Drift of the {scan}, of its limit", 100 * drifts[worst], "%", at_most=100, worst_case=worst
                    )
                )
        return measures


def _analysed(folder: Path, model: str) -> Any:
    try:
        import pylinac
    except ImportError as error:
        cause = 'The analysis of a CatPhan needs the "phantom" extra, as docs/install.md describes.'
        raise InputError(cause, Code.NOT_FOUND) from error
    with suppress(ValueError, IndexError, TypeError):  # as pylinac says that a module is not where this model has it
        phantom = getattr(pylinac, f"CatPhan{model}")(str(folder))
        phantom.analyze()
        return phantom.results_data()
    return None


def _misfit_hu(result: Any) -> float:
    inserts = np.mean([abs(one.value - one.nominal_value) + one.stdev for one in result.ctp404.hu_rois.values()])
    return float(inserts + max(one.stdev for one in result.ctp486.rois.values()))


def _figures(result: Any) -> list[QaFigure]:
    """One scan's figures. Each holds its value as both `cbct` and `sct`, until the two scans' are joined."""
    regions = result.ctp486.rois
    unevenness_hu = max((one.value - regions["Center"].value for one in regions.values()), key=abs)
    node_mm = max(result.ctp404.line_distances_mm, key=lambda mm: abs(mm - _NODE_DISTANCE_MM))
    inserts = result.ctp404.hu_rois.items()
    rows = [
        *((name, "HU", one.value, one.nominal_value, _MOST_INSERT_ERROR_HU) for name, one in inserts),
        ("Uniformity, rim less centre", "HU", unevenness_hu, 0.0, _MOST_UNEVENNESS_HU),
        ("Noise", "HU", np.mean([one.stdev for one in regions.values()]), None, None),
        ("Resolution, 50% MTF", "lp/mm", result.ctp528.mtf_lp_mm[50] or 0, None, None),
        ("Distance between nodes", "mm", node_mm, _NODE_DISTANCE_MM, _MOST_DISTORTION_MM),
        ("Slice thickness", "mm", result.ctp404.measured_slice_thickness_mm, None, None),
    ]
    return [
        QaFigure(name, unit, float(value), float(value), nominal, tolerance)
        for name, unit, value, nominal, tolerance in rows
    ]
