"""The picture of a search over η and T̃."""

import numpy as np
from matplotlib.figure import Figure

from clearcone.quality.tuning import STEPS, Candidate


def heat_map(candidates: list[Candidate]) -> Figure:
    by_pair = {(candidate.eta, candidate.steps): candidate for candidate in candidates}
    etas = sorted({eta for eta, _ in by_pair})
    titles = {
        "cost_hu": "Streaks and noise, HU" if candidates[0].mae_hu is None else "Error, HU",
        "structure_kept_percent": "Structure kept, %",
        "lesions_kept_percent": "Small lesions kept, %",
    }
    figure = Figure(figsize=(13, 4.4), layout="constrained")
    figure.suptitle("The best pair is boxed. Pairs in brackets lose too much anatomy.")
    for axes, (name, title) in zip(figure.subplots(1, 3), titles.items(), strict=True):
        values = np.array([[getattr(by_pair[eta, steps], name) for steps in STEPS] for eta in etas])
        axes.imshow(values, cmap="YlGn_r" if name == "cost_hu" else "YlGn", alpha=0.6, aspect="auto")
        axes.set(title=title, xlabel="steps (T̃)", ylabel="η")
        axes.set_xticks(range(len(STEPS)), map(str, STEPS))
        axes.set_yticks(range(len(etas)), [f"{eta:g}" for eta in etas])
        for (row, column), value in np.ndenumerate(values):
            candidate = by_pair[etas[row], STEPS[column]]
            box = {"fill": False} if candidate.allowed and candidate is candidates[0] else None
            text = f"{value:.1f}" if candidate.allowed else f"({value:.1f})"
            axes.text(column, row, text, ha="center", va="center", bbox=box)
    return figure
