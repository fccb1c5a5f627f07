"""The review's report, and its trend."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from clearcone.course.baseline import Baseline
from clearcone.course.results import FractionResult, Verdict
from clearcone.course.summed import SummedDose
from clearcone.reports.fraction_pictures import summed_pictures
from clearcone.reports.head import patient_facts
from clearcone.reports.pages import render

PICTURE_NAMES = ("skins", "isodoses", "difference", "gamma", "dvh", "placement", "deformation")
_COLOURS = {Verdict.WITHIN: "#1a7f37", Verdict.BEYOND: "#c62828", Verdict.UNSURE: "#b26a00"}
_MARKERS = {Verdict.WITHIN: "o", Verdict.BEYOND: "s", Verdict.UNSURE: "^"}


def review_page(
    baseline: Baseline,
    fractions: Sequence[FractionResult],
    pictures: Mapping[str, Iterable[bytes]],
    summed: SummedDose | None,
    left_out: Sequence[str],
) -> str:
    """`pictures` holds each fraction's, by the name of its folder."""
    course = baseline.course
    facts = patient_facts(course.planning_ct.header)
    if plan := course.plan:
        dose = f"{baseline.prescription_gy:g} Gy in " if baseline.prescription_gy else ""
        facts["Plan"] = f"{plan.label}: {dose}{plan.fraction_count} fractions"
    facts |= {"Planning CT": course.planning_ct.header.caption, "Density table": baseline.table.name}
    if baseline.dose and course.dose:
        facts["Engine against the plan"] = (
            f"scale {baseline.dose.scale:.2f}, {baseline.dose.agreement_percent:.0f}% at 5%/3 mm"
        )
    return render(
        "review.html",
        facts=facts,
        footer=f"{facts['Patient']}, ID {facts['Patient ID']}",
        baseline=baseline,
        fractions=fractions,
        pictures=pictures,
        trend=_trend(baseline, fractions),
        summed=summed and summed.result,
        summed_pictures=summed_pictures(baseline, summed) if summed else (),
        left_out=left_out,
    )


def _trend(baseline: Baseline, fractions: Sequence[FractionResult]) -> Figure:
    limits = baseline.site.review
    most_mm, most_percent = limits.depth_change_mm, limits.target_dose_percent
    charts = {
        "depth_change_mm": ("Change of depth, mm", -most_mm, most_mm),
        "skin_change_mm": ("Change of the skin, mm", 0, 0),
        "target_dose_change_percent": ("Change of the high dose, %", -most_percent, most_percent),
        "gamma_percent": ("Gamma passes, %", limits.gamma_pass_percent, 100),
    }
    shown = {name: chart for name, chart in charts.items() if getattr(fractions[0], name) is not None}
    figure = Figure(figsize=(10, 2.3), layout="constrained")
    numbers = np.arange(1, len(fractions) + 1)
    for axes, (name, (title, low, high)) in zip(figure.subplots(1, len(shown)), shown.items(), strict=True):
        first = np.array([getattr(one, name) for one in fractions], float)
        second = np.array([getattr(one.second_opinion, name) for one in fractions], float)
        if low < high:  # the skin's limit is on the worst beam, and not on this mean
            axes.axhspan(low, high, color="#dcf0df")
        axes.plot(numbers, second, "+:", color="#777", label="Second opinion")
        axes.plot(numbers, first, color="#333", lw=1)
        for verdict, colour in _COLOURS.items():
            has_it = np.array([one.verdict is verdict for one in fractions])
            axes.plot(numbers[has_it], first[has_it], _MARKERS[verdict], color=colour, label=verdict.capitalize())
        axes.set_title(title, size=10)
        axes.set(xlabel="Fraction", xlim=(0.5, len(fractions) + 0.5))
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside right center", frameon=False, title="Fraction's verdict"
    )
    return figure
