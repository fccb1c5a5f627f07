"""The review's sentences and tables, from the server's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ClearConeLib.panel.controls import Caption, Cell, figure_text
from ClearConeLib.scene.scratch import Colour
from ClearConeLib.workflows.fraction import SKINS, Structure
from ClearConeLib.workflows.fraction_display import NOT_SEEN_COLOUR, FractionDisplay
from ClearConeLib.workflows.review import in_panel_words
from ClearConeLib.workflows.reviewed import Reviewed
from ClearConeLib.workflows.trend import VERDICT_COLOURS

Figures = Mapping[str, Any]

_VERDICTS = {"within": "is within all limits", "beyond": "is beyond a limit", "unsure": "cannot be judged for sure"}


def about_course(review: Reviewed) -> str:
    plan, gray = review.figures["plan"], review.figures["prescription_gy"]
    patient = f"{review.patient_name or 'No name'} ({review.figures['patient_id'] or 'no ID'})"
    dose = f"{gray:g} Gy in " if gray else ""
    return f"{patient}. " + (f"Plan {plan['label']}: {dose}{plan['fractions']} fractions." if plan else "No plan.")


def verdict(review: Reviewed, number: int) -> Caption:
    own, is_incomplete = review.fractions[number]["verdict"], bool(_omissions(review))
    omitted = " Not all could be checked." if is_incomplete else ""
    return f"Fraction {number + 1} {_VERDICTS[own]}.{omitted}", own != "within" or is_incomplete


def fraction_rows(review: Reviewed) -> list[list[Cell]]:
    return [
        [
            f"{number}: {(one['acquired'] or 'undated')[:16].replace('T', ' ')}",
            (one["verdict"].capitalize(), VERDICT_COLOURS[one["verdict"]]),
            figure_text(one["depth_change_mm"], "+.1f"),
            figure_text(one["target_dose_change_percent"], "+.1f"),
            figure_text(one["gamma_percent"]),
        ]
        for number, one in enumerate(review.fractions, 1)
    ]


def reasons(review: Reviewed, number: int) -> list[str]:
    own = review.fractions[number]
    notes = [f"Note: {note}" for note in (*own["notes"], *review.figures["notes"])]
    return [in_panel_words(line) for line in (*own["reasons"], *_omissions(review), *notes)]


def goal_rows(figures: Figures) -> list[list[Cell]]:
    def cell(goal: Figures, when: str) -> Cell:
        text = f"{goal[when]:.1f} {goal['unit']}"
        return text if goal[f"{when}_met"] else (f"{text} ✗", VERDICT_COLOURS["beyond"])

    return [[goal["goal"], cell(goal, "planned"), cell(goal, "today")] for goal in figures["goals"]]


def about_goals(review: Reviewed, figures: Figures) -> str:
    if figures["goals"]:
        return ""
    return (
        "No goal applies to this plan."
        if review.figures["criteria"]["goals"]
        else "The server's site file sets no goals."
    )


def structure_rows(figures: Figures, structures: Sequence[Structure]) -> list[list[Cell]]:
    columns = {"planned_mean_gy": ".2f", "today_mean_gy": ".2f", "seen_percent": ".0f"}
    return [
        [name, *(figure_text(figures["structures"][name][column], form) for column, form in columns.items())]
        for name in (one.line.name for one in structures)
    ]


def key(display: FractionDisplay, review: Reviewed) -> str:
    """Rich text, so it must hold nothing that a user or a file has worded."""
    if not (fraction := display.fraction):
        return "Loading the fraction…<br>"
    skins = [*(_swatch(line.colour, line.name) for line in SKINS), _swatch(NOT_SEEN_COLOUR, "Not seen")]
    gray, criteria = fraction.reference_gy or 0, review.figures["criteria"]
    isodoses = " ".join(_swatch(colour, f"{percent}%") for percent, colour in fraction.isodose_colours.items())
    doses = {
        "isodoses": f"{isodoses} of {gray:.1f} Gy. Today's are thick.",
        "difference": f"Today less planned, in % of {gray:.1f} Gy. Under 1% is clear.",
        "gamma": f"Gamma at {criteria['gamma_percent']:g}%/{criteria['gamma_distance_mm']:g} mm. Red fails.",
    }
    return f"{' '.join(skins)}<br>{doses.get(display.overlay, '') if gray else ''}"


def _omissions(review: Reviewed) -> list[str]:
    return [*(f"Left out {line}" for line in review.figures["left_out"]), *review.figures["gaps"]]


def _swatch(colour: Colour, text: str) -> str:
    channels = ",".join(str(round(255 * channel)) for channel in colour)
    return f'<span style="color: rgb({channels})">■</span>&nbsp;{text.replace(" ", "&nbsp;")}'
