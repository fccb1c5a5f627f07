"""Draws the pictures that results hold."""

import io

from matplotlib.figure import Figure

from clearcone.records.pictures import NoiseSpectra, Picture, SliceRow

DIFFERENCE_WINDOW_HU = (-200, 200)
_PANEL_INCHES = 3.4


def png(picture: Picture | Figure) -> bytes:
    if not isinstance(picture, Figure):
        picture = _slices(picture) if isinstance(picture, SliceRow) else _spectra(picture)
    content = io.BytesIO()
    picture.savefig(content, format="png", dpi=80)
    return content.getvalue()


def _slices(row: SliceRow) -> Figure:
    slices, differences = row.slices, row.differences
    count = len(slices) + len(differences)
    figure = Figure(figsize=(_PANEL_INCHES * count + 0.8, _PANEL_INCHES + 0.3), layout="constrained")
    figure.suptitle(row.title, parse_math=False)
    for axes, (name, hu) in zip(figure.subplots(1, count), [*slices.items(), *differences.items()], strict=True):
        (low, high), colours = (row.window_hu, "gray") if name in slices else (DIFFERENCE_WINDOW_HU, "RdBu_r")
        shown = axes.imshow(hu, cmap=colours, vmin=low, vmax=high, aspect=row.aspect)
        axes.set_title(name, fontsize=10)
        axes.set_axis_off()
    figure.colorbar(shown, ax=axes, label="HU", shrink=0.8)
    return figure


def _spectra(spectra: NoiseSpectra) -> Figure:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, power in spectra.powers_hu2_mm2.items():
        axes.semilogy(spectra.frequencies_per_mm, power, marker="o", label=name)
    axes.set(title="Noise power in flat soft tissue", xlabel="cycles/mm", ylabel="HU² mm²")
    axes.legend()
    return figure
