"""The pictures of one fraction, and of the summed dose."""

from collections.abc import Iterator, Mapping

import numpy as np
import SimpleITK as sitk
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clearcone.course.baseline import Baseline
from clearcone.course.display import ISODOSE_COLOURS, by_interest, change_percent, reference_gy, shown_point_mm
from clearcone.course.fraction import FractionReview
from clearcone.course.structure_doses import StructureDose
from clearcone.course.summed import SummedDose
from clearcone.reports.planes import (
    LEFT_OUT_COLOUR,
    PLANNED_COLOUR,
    TODAY_COLOUR,
    WIDE_WINDOW_HU,
    Planes,
    PlanesPicture,
)

_DIFFERENCE_PERCENT, _FAINT_PERCENT = 10, 1
_MOST_CURVES = 14


def fraction_pictures(review: FractionReview) -> Iterator[tuple[str, Figure]]:
    baseline, today, first = review.baseline, review.today, review.first
    planned = baseline.room.planned
    planes = Planes.through(shown_point_mm(review.target_mm), planned.body, first.anatomy.body)
    skins = PlanesPicture("Today's patient, and both skins", planes, today.sct)
    skins.tint(today.seen, LEFT_OUT_COLOUR, "Not seen: from the planning CT")
    skins.line(planned.body, 0.5, PLANNED_COLOUR, "Planned skin")
    skins.line(first.anatomy.body, 0.5, TODAY_COLOUR, "Today's skin")
    targets = [shares for roi, shares in review.shapes.items() if roi.is_target]
    for number, shares in enumerate(targets[:_MOST_CURVES]):
        skins.line(shares, 0.5, "#ff3b30", "" if number else "Targets, carried over")
    yield "skins", skins.figure()
    if baseline.dose and first.dose and first.gamma:
        yield "isodoses", _isodoses(baseline, planes, today.sct, first.dose)
        title = "Today's dose less the planned"
        yield "difference", _difference(title, baseline, planes, today.sct, first.dose, first.anatomy.body)
        gamma = PlanesPicture(f"Gamma, {baseline.site.review.gamma_criterion}", planes, today.sct)
        yield "gamma", gamma.wash(first.gamma, "coolwarm", (0, 2), "Red fails").figure()
        if first.structure_doses:
            yield "dvh", _histograms(baseline.structure_doses, first.structure_doses, "today")
    for name, title, ct in (
        ("placement", "Checkerboard of today and the planning CT", baseline.hu),
        ("deformation", "Checkerboard of today and the deformed CT", today.deformed_ct),
    ):
        yield name, PlanesPicture(title, planes, today.sct, WIDE_WINDOW_HU, checkered_with=ct).figure()


def summed_pictures(baseline: Baseline, summed: SummedDose) -> Iterator[Figure]:
    assert baseline.target_mm is not None
    body = baseline.room.planned.body
    planes = Planes.through(shown_point_mm(baseline.target_mm), body)
    yield _difference("Summed dose less the planned", baseline, planes, baseline.hu, summed.whole_course, body)
    if summed.structure_doses:
        yield _histograms(baseline.structure_doses, summed.structure_doses, "summed")


def _unit(baseline: Baseline) -> str:
    return f"% of {reference_gy(baseline):.1f} Gy"


def _isodoses(baseline: Baseline, planes: Planes, scan: sitk.Image, dose: sitk.Image) -> Figure:
    assert baseline.dose
    whole_gy, unit = reference_gy(baseline), _unit(baseline)
    picture = PlanesPicture("Isodoses: today solid, planned dashed", planes, scan)
    for number, (percent, colour) in enumerate(ISODOSE_COLOURS.items(), 1):
        level_gy, is_last = whole_gy * percent / 100, number == len(ISODOSE_COLOURS)
        picture.line(baseline.dose.planned, level_gy, colour, style="dashed")
        picture.line(dose, level_gy, colour, f"{percent}{unit if is_last else '%'}")
    return picture.figure()


def _difference(
    title: str, baseline: Baseline, planes: Planes, scan: sitk.Image, dose: sitk.Image, body: sitk.Image
) -> Figure:
    percent, unit = change_percent(baseline, dose, body), _unit(baseline)
    limits = (-_DIFFERENCE_PERCENT, _DIFFERENCE_PERCENT)
    return PlanesPicture(title, planes, scan).wash(percent, "bwr", limits, unit, _FAINT_PERCENT).figure()


def _histograms(planned: Mapping[str, StructureDose], other: Mapping[str, StructureDose], when: str) -> Figure:
    """Of the targets, and the organs that get the most."""
    figure = Figure(figsize=(10, 4.2))
    axes, keys = figure.add_axes((0.07, 0.12, 0.68, 0.78)), []
    for name in [name for name in by_interest(planned) if planned[name].dvh][:_MOST_CURVES]:
        colour = to_hex(np.array(planned[name].roi.colour) / 255 * 0.8)  # a planning system's are made for black
        for dvh, style in ((planned[name].dvh, "--"), (other[name].dvh, "-")):
            if dvh:
                axes.plot(*dvh.curve(), style, color=colour, lw=1.3)
        keys.append(Line2D([], [], color=colour, label=f" {name[:26]}"))
    axes.set(xlabel="Gy in the whole course", ylabel="% of the volume", xlim=0, ylim=(0, 101))
    axes.set_title(f"Dose-volume histograms: {when} solid, planned dashed", loc="left", size=13, weight="bold")
    axes.grid(alpha=0.3)
    for text in axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
        text.set_parse_math(False)
    return figure
