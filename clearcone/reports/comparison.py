"""The comparison report, and its pictures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from clearcone.quality.comparison.compare import ScoredScans
from clearcone.quality.comparison.metrics import FREQUENCY_EDGES_PER_MM
from clearcone.quality.comparison.thickness import GANTRY_DEGREES
from clearcone.quality.measure import Measure
from clearcone.records.masks import box_around
from clearcone.records.pictures import SliceRow
from clearcone.reports.pages import render

_NAMES = {"cbct": "CBCT", "sct": "Synthetic CT", "ct": "Registered CT"}
_HISTOGRAM_EDGES_HU = np.arange(-1000, 1210, 10)


def comparison_page(
    scored: ScoredScans, sct_verdict: list[Measure], change_verdict: list[Measure], figures: dict[str, Any]
) -> str:
    verdicts = {"sct_verdict": sct_verdict, "change_verdict": change_verdict}
    return render("comparison.html", figures=figures, planes=_planes(scored), curves=_curves(scored), **verdicts)


def _planes(comparison: ScoredScans) -> Iterator[SliceRow]:
    """Through the beams' target."""
    parts: list[NDArray[Any]] = [
        *(stack.hu for stack in comparison.scans.values()),
        comparison.ct.hu,
        comparison.region,
    ]
    spacing_mm = (comparison.ct.slice_mm, *comparison.ct.pixel_mm)
    for axis, title in enumerate(("Axial", "Coronal", "Sagittal")):
        at = list(box_around(comparison.region, 4))
        at[axis] = slice(round(comparison.target[axis]), round(comparison.target[axis]) + 1)
        *slices, region = (part[*at].squeeze(axis)[:: -1 if axis else 1] for part in parts)
        shown = dict(zip(_NAMES.values(), slices, strict=True))
        differences = {f"{name} - CT": (shown[name] - slices[-1]) * region for name in list(shown)[:2]}
        height_mm, width_mm = np.delete(spacing_mm, axis)
        yield SliceRow(title, shown, differences, aspect=height_mm / width_mm)


def _curves(comparison: ScoredScans) -> Figure:
    figure = Figure(figsize=(13, 7), layout="constrained")
    mosaic = figure.subplot_mosaic("AAADDD;HHBBFF")
    charts = dict(
        zip(("across", "down", "histogram", "beams", "frequency"), map(mosaic.__getitem__, "ADHBF"), strict=True)
    )
    number, row, column = np.rint(comparison.target).astype(int)
    rows, columns = (
        np.arange(*side.indices(size))
        for side, size in zip(box_around(comparison.region, 4)[1:], comparison.region.shape[1:], strict=True)
    )
    row_mm, column_mm = comparison.ct.pixel_mm
    for name, stack in (comparison.scans | {"ct": comparison.ct}).items():
        charts["across"].plot((columns - column) * column_mm, stack.hu[number, row, columns], label=_NAMES[name], lw=1)
        charts["down"].plot((rows - row) * row_mm, stack.hu[number, rows, column], lw=1)
        charts["histogram"].stairs(*np.histogram(stack.hu[comparison.region], _HISTOGRAM_EDGES_HU))
    for scores in comparison.scores.values():
        charts["beams"].plot(GANTRY_DEGREES, scores.thickness.by_gantry_angle_mm)
        centres = (FREQUENCY_EDGES_PER_MM[1:] + FREQUENCY_EDGES_PER_MM[:-1]) / 2
        charts["frequency"].plot(centres, scores.frequency_error_hu2)
    charts["across"].set(title="Profile, right to left", xlabel="mm from the point", ylabel="HU")
    charts["down"].set(title="Profile, front to back", xlabel="mm from the point", ylabel="HU")
    charts["histogram"].set(title="Histogram", xlabel="HU", ylabel="voxels", yscale="symlog")
    change_mm, angle = (
        comparison.change.depth_by_gantry_angle_mm,
        f"gantry angle for {comparison.beams.position}, degrees",
    )
    charts["beams"].plot(GANTRY_DEGREES, change_mm, "k--", label="Change of depth since planning")
    charts["beams"].set(title="Water-equivalent thickness, less the CT's", xlabel=angle, ylabel="mm")
    charts["beams"].axhline(0, color="grey", lw=0.5)
    charts["frequency"].set(title="Frequency error", xlabel="cycles/mm", ylabel="HU²", yscale="symlog")
    figure.legend(loc="outside upper center", ncols=4)
    return figure
