"""The review's sentences and tables, from the server's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ClearConeLib.panel.captions import density_warning
from ClearConeLib.panel.controls import Caption, Cell, figure_text
from ClearConeLib.scene.dicom_files import patient_text
from ClearConeLib.scene.scratch import Colour
from ClearConeLib.server.refusals import in_panel_words
from ClearConeLib.workflows import review_colours as colours
from ClearConeLib.workflows.fraction import Structure
from ClearConeLib.workflows.fraction_display import FractionDisplay
from ClearConeLib.workflows.reviewed import Reviewed

Figures = Mapping[str, Any]

_VERDICTS = {"within": "is within all limits", "beyond": "is beyond a limit", "unsure": "cannot be judged for sure"}


def about_course(review: Reviewed) -> str:
    plan, gray = review.figures["plan"], review.figures["prescription_gy"]
    patient = patient_text(review.patient_name, review.figures["patient_id"])
    dose = f"{gray:g} Gy in " if gray else ""
    return f"{patient}. " + (f"Plan {plan['label']}: {dose}{plan['fractions']} fractions." if plan else "No plan.")


def about_density(review: Reviewed) -> Caption:
    return density_warning(review.figures, "Name yours in the site file."), True


def verdict(review: Reviewed, number: int) -> Caption:
    own, is_incomplete = review.fractions[number]["verdict"], bool(_omissions(review))
    omitted = " Not all could be checked." if is_incomplete else ""
    return f"{review.title(number)} {_VERDICTS[own]}.{omitted}", own != "within" or is_incomplete


def fraction_rows(review: Reviewed) -> list[list[Cell]]:
    return [
        [
            f"{number}: {(one['acquired'] or 'undated')[:16].replace('T', ' ')}",
            (one["verdict"].capitalize(), colours.VERDICTS[one["verdict"]]),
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
        text = f"{figure_text(goal[when])} {goal['unit']}"
        return text if goal[f"{when}_met"] else (f"{text} ✗", colours.VERDICTS["beyond"])

    return [[goal["goal"], cell(goal, "planned"), cell(goal, "today")] for goal in figures["goals"]]


def goals_tab(figures: Figures) -> str:
    missed = sum(not goal["today_met"] for goal in figures["goals"])
    return f"Goals ({missed} missed)" if missed else "Goals"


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
        for name in (one.name for one in structures)
    ]


def key(display: FractionDisplay, review: Reviewed) -> str:
    """Rich text, so it must hold nothing that a user or a file has worded."""
    if not (fraction := display.fraction):
        return "Loading the fraction…<br>"
    gray, criteria = fraction.reference_gy or 0, review.figures["criteria"]
    isodoses = " ".join(_swatch(colour, f"{percent}%") for percent, colour in fraction.isodose_colours.items())
    doses = {
        "isodoses": f"{isodoses} of {gray:.1f} Gy",
        "difference": f"Off plan by over {_scale('difference', '+g')}% of {gray:.1f} Gy",
        "gamma": f"Gamma {criteria['gamma_percent']:g}%/{criteria['gamma_distance_mm']:g} mm, over "
        f"{_scale('gamma', 'g')}. Over 1 fails.",
    }
    lines = f"White is the skin. Thick is today, thin the plan. {_swatch(colours.NOT_SEEN, 'Not seen')}"
    return f"{lines}<br>{doses.get(display.overlay, '') if gray else ''}"


def _scale(wash: str, form: str) -> str:
    """Each colour has the edge at which it begins, going outwards from the clear band."""
    bands = colours.WASHES[wash]
    shown = filter(None, bands.colours)
    return " ".join(_swatch(colour, format(edge, form)) for colour, edge in zip(shown, bands.edges))


def _omissions(review: Reviewed) -> list[str]:
    return [*(f"Left out {line}" for line in review.figures["left_out"]), *review.figures["gaps"]]


def _swatch(colour: Colour, text: str) -> str:
    channels = ",".join(str(round(255 * channel)) for channel in colour)
    box = f'<span style="color: rgb({channels})">■</span>'
    return f"{box}&nbsp;{text.replace(' ', '&nbsp;')}"
