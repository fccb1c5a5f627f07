"""One of a review's figures over the fractions, between its limits."""

from __future__ import annotations

from ClearConeLib.scene.charts import Chart, Curve
from ClearConeLib.workflows.review_colours import VERDICTS
from ClearConeLib.workflows.reviewed import Reviewed

FIGURES = {
    "depth_change_mm": "Change of depth, mm",
    "target_dose_change_percent": "Change of the high dose, %",
    "gamma_percent": "Gamma passes, %",
}
_MARKERS = {"within": "circle", "beyond": "square", "unsure": "diamond"}
_GREY = (0.45, 0.45, 0.45)


def trend_chart(review: Reviewed, figure: str) -> Chart:
    criteria, fractions = review.figures["criteria"], review.fractions
    limits = {
        "depth_change_mm": (-criteria["depth_change_mm"], criteria["depth_change_mm"]),
        "target_dose_change_percent": (-criteria["target_dose_percent"], criteria["target_dose_percent"]),
        "gamma_percent": (criteria["gamma_pass_percent"], 100),
    }[figure]
    points = [
        (number, one[figure], one["verdict"]) for number, one in enumerate(fractions, 1) if one[figure] is not None
    ]
    numbers, values = [point[0] for point in points], [point[1] for point in points]
    ends = (0.5, len(fractions) + 0.5)
    curves = [Curve("Limit", ends, (limit, limit), VERDICTS["within"], "dash", width_px=1) for limit in limits]
    curves += [Curve("Trend", numbers, values, _GREY, width_px=1)] if len(points) > 1 else []
    for verdict, colour in VERDICTS.items():
        if own := [point[:2] for point in points if point[2] == verdict]:
            x, y = zip(*own, own[0])  # VTK logs a warning for a series of one point
            curves.append(Curve(verdict.capitalize(), x, y, colour, "none", _MARKERS[verdict]))
    counted = "Fraction" if review.has_every_fraction else "CBCT, in order of date"
    chart = Chart("The trend, with the limits dashed", (counted, FIGURES[figure]), curves)
    low, high = min(*limits, *values), max(*limits, *values)
    chart.set_ranges(ends, (low - (high - low) / 10, high + (high - low) / 10))
    return chart
