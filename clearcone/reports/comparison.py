"""The comparison report, and its pictures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from clearcone.quality.comparison.compare import ScoredScans
from clearcone.quality.comparison.metrics import FREQUENCY_EDGES_PER_MM
from clearcone.quality.comparison.thickness import GANTRY_DEGREES
from clearcone.quality.measure import Measure
from clearcone.records.header import Header
from clearcone.records.masks import box_around
from clearcone.reports.head import patient_facts
from clearcone.reports.pages import render
from clearcone.reports.pictures import DIFFERENCE_WINDOW_HU, jpeg
from clearcone.reports.planes import (
    LEFT_OUT_COLOUR,
    PLANNED_COLOUR,
    TODAY_COLOUR,
    WIDE_WINDOW_HU,
    Planes,
    PlanesPicture,
)

_NAMES = {"cbct": "CBCT", "sct": "Synthetic CT", "ct": "Registered CT"}
_HISTOGRAM_EDGES_HU = np.arange(-1000, 1210, 10)


def comparison_page(
    scored: ScoredScans,
    header: Header,
    sct_verdict: list[Measure],
    change_verdict: list[Measure],
    figures: dict[str, Any],
) -> str:
    facts = patient_facts(header) | {
        role[0].upper() + role[1:]: text for role, text in figures["registration"]["scans"].items()
    }
    verdicts = {"sct_verdict": sct_verdict, "change_verdict": change_verdict}
    planes = map(jpeg, _planes(scored))
    return render("comparison.html", facts=facts, figures=figures, planes=planes, curves=_curves(scored), **verdicts)


def _planes(scored: ScoredScans) -> Iterator[Figure]:
    """Through the beams' target."""
    view, stacks = scored.view, scored.scans | {"ct": scored.ct}
    cbct, sct, ct = (view.to_image(stack.hu) for stack in stacks.values())
    region, skins = view.to_image(scored.region.astype(np.uint8)), scored.skins
    planes = Planes.through(scored.point_mm, skins.planned, skins.today)
    yield PlanesPicture("The CBCT", planes, cbct).figure()
    picture = PlanesPicture("The synthetic CT, and both skins", planes, sct)
    picture.line(skins.planned, 0.5, PLANNED_COLOUR, "Planned skin, aligned rigidly")
    picture.line(skins.today, 0.5, TODAY_COLOUR, "Today's skin")
    yield picture.tint(region, LEFT_OUT_COLOUR, "Not compared").figure()
    yield PlanesPicture("The registered CT", planes, ct).figure()
    for name in scored.scans:
        difference = view.to_image(np.where(scored.region, stacks[name].hu - scored.ct.hu, np.float32(np.nan)))
        picture = PlanesPicture(f"{_NAMES[name]} less the registered CT", planes, ct)
        yield picture.wash(difference, "RdBu_r", DIFFERENCE_WINDOW_HU, "HU").figure()
    yield PlanesPicture(
        "Checkerboard of the synthetic and registered CT", planes, sct, WIDE_WINDOW_HU, checkered_with=ct
    ).figure()


def _curves(scored: ScoredScans) -> Figure:
    figure = Figure(figsize=(13, 7))
    margins = {"left": 0.06, "right": 0.99, "bottom": 0.07, "top": 0.9, "wspace": 0.5, "hspace": 0.35}
    mosaic = figure.subplot_mosaic("AAADDD;HHBBFF", gridspec_kw=margins)  # an automatic layout draws it all twice
    across, down, histogram, beams, frequency = (mosaic[letter] for letter in "ADHBF")
    number, row, column = np.rint(scored.target).astype(int)
    rows, columns = (
        np.arange(*side.indices(size))
        for side, size in zip(box_around(scored.region, 4)[1:], scored.region.shape[1:], strict=True)
    )
    row_mm, column_mm = scored.ct.pixel_mm
    for name, stack in (scored.scans | {"ct": scored.ct}).items():
        across.plot((columns - column) * column_mm, stack.hu[number, row, columns], label=_NAMES[name], lw=1)
        down.plot((rows - row) * row_mm, stack.hu[number, rows, column], lw=1)
        histogram.stairs(*np.histogram(stack.hu[scored.region], _HISTOGRAM_EDGES_HU))
    for scores in scored.scores.values():
        beams.plot(GANTRY_DEGREES, scores.thickness.by_gantry_angle_mm)
        centres = (FREQUENCY_EDGES_PER_MM[1:] + FREQUENCY_EDGES_PER_MM[:-1]) / 2
        frequency.plot(centres, scores.frequency_error_hu2)
    across.set(title="Profile, right to left", xlabel="mm from the point", ylabel="HU")
    down.set(title="Profile, front to back", xlabel="mm from the point", ylabel="HU")
    histogram.set(title="Histogram", xlabel="HU", ylabel="voxels", yscale="symlog")
    angle = f"gantry angle for {scored.beams.position}, degrees"
    beams.plot(GANTRY_DEGREES, scored.change.depth_by_gantry_angle_mm, "k--", label="Change of depth since planning")
    beams.set(title="Water-equivalent thickness, less the CT's", xlabel=angle, ylabel="mm")
    beams.axhline(0, color="grey", lw=0.5)
    frequency.set(title="Frequency error", xlabel="cycles/mm", ylabel="HU²", yscale="symlog")
    figure.legend(loc="upper center", ncols=4)
    return figure
