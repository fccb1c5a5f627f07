"""Draws the pictures that results hold."""

import io

from matplotlib.figure import Figure

from clearcone.records.pictures import NoiseSpectra, Picture, SliceRow

DIFFERENCE_WINDOW_HU = (-200, 200)
_WIDTH_INCHES, _TALLEST = 12.0, 1.2


def png(picture: Picture | Figure) -> bytes:
    if not isinstance(picture, Figure):
        picture = _slices(picture) if isinstance(picture, SliceRow) else _spectra(picture)
    content = io.BytesIO()
    picture.savefig(content, format="png", dpi=100)
    return content.getvalue()


def jpeg(figure: Figure) -> bytes:
    """A course has hundreds of large pictures, and this keeps its report small enough to send."""
    content = io.BytesIO()
    figure.savefig(content, format="jpeg", dpi=110, pil_kwargs={"quality": 85, "subsampling": 0})
    return content.getvalue()


def _slices(row: SliceRow) -> Figure:
    slices, differences = row.slices, row.differences
    count = len(slices) + len(differences)
    height, width = next(iter(slices.values())).shape
    inches = _WIDTH_INCHES / count * min(row.aspect * height / max(width, 1), _TALLEST)
    figure = Figure(figsize=(_WIDTH_INCHES, inches + 0.7), layout="compressed")
    figure.suptitle(f"{row.title}. Window {row.window_hu[0]:g} to {row.window_hu[1]:g} HU", parse_math=False)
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
