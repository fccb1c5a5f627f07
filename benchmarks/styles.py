"""Measures what StyleNet's styles do, and draws them.

    python benchmarks/styles.py CBCT CENTRES OUT [--model MODEL]

CENTRES holds a folder of CT for each style. Writes `styles.png` and `style-codes.png` to OUT.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

import clearcone
from clearcone.formats.search import find_scans
from clearcone.quality.commissioning.check import ModelRun
from clearcone.quality.commissioning.texture import Spectrum, ct_spectrum, flat_patches, noise_spectrum
from clearcone.records.masks import Mask, bounding_box
from clearcone.settings import Settings
from clearcone.synthesis.model import Model, load_model
from clearcone.synthesis.stack import Hu, Stack, mean
from clearcone.synthesis.style import style_codes
from clearcone.translators.stylenet.network import StyleNet

WINDOW_HU = (-160, 240)


def distance_db(one: Spectrum, other: Spectrum) -> float:
    return mean(np.abs(10 * np.log10(one / other)))


def print_table(cbct: Stack, results: dict[str, Hu], body: Mask, centres: dict[str, Spectrum]) -> None:
    default = next(iter(results.values()))
    chosen = flat_patches(cbct, default)
    spectra = {style: noise_spectrum(cbct, hu, chosen) for style, hu in results.items()}
    print("| Style | Mean in the body, HU | Own style from its centre, dB | Other styles from it, mean dB |")
    print("|---|--:|--:|--:|")
    for style, target in centres.items():
        others = np.mean([distance_db(spectra[other], target) for other in centres if other != style])
        print(
            f"| {style} | {mean(results[style][body]):.1f} | {distance_db(spectra[style], target):.1f} | {others:.1f} |"
        )


def draw_styles(slices: dict[str, Hu]) -> Figure:
    rows = -(-len(slices) // 3)
    figure = Figure(figsize=(9.6, 2.9 * rows), layout="constrained")
    for place, (name, hu) in enumerate(slices.items(), 1):
        axes = figure.add_subplot(rows, 3, place, title=name, xticks=[], yticks=[])
        axes.imshow(hu, cmap="gray", vmin=WINDOW_HU[0], vmax=WINDOW_HU[1])
    return figure


def draw_codes(model: Model, codes: dict[str, torch.Tensor]) -> Figure:
    assert isinstance(model.translator, StyleNet)
    prototypes = dict(zip(model.styles, model.translator.ct.prototypes.float().cpu(), strict=True))
    every = torch.cat(list(codes.values()))
    plane = torch.linalg.svd(every - every.mean(0)).Vh[:2].T
    figure = Figure(figsize=(8.5, 4.5), layout="constrained")
    axes = figure.add_subplot(title="Style codes of CT slices (dots) and prototypes (stars)")
    for number, (name, points) in enumerate(codes.items()):
        (x, y), (centre_x, centre_y) = (points @ plane).T, prototypes[name] @ plane
        axes.scatter(x, y, s=12, color=f"C{number}", alpha=0.6, label=name)
        axes.scatter(centre_x, centre_y, s=260, marker="*", color=f"C{number}", edgecolor="black", zorder=3)
    axes.set(xlabel="First principal component", ylabel="Second principal component")
    figure.legend(loc="outside right center")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("cbct", "centres", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="stylenet")
    arguments = parser.parse_args()
    model, cbct = load_model(arguments.model), Stack.of(clearcone.read_volume(arguments.cbct))
    run, numbers = ModelRun(cbct, model), cbct.full_slices()[::4].tolist()
    results = {style: run.slices(Settings(style=style), numbers) for style in model.styles}
    scans = {style: [scan.read() for scan in find_scans(arguments.centres / style)] for style in model.styles[1:]}
    spectra = {style: [ct_spectrum(Stack.of(image)) for image in images] for style, images in scans.items()}
    centres = {style: np.median([one for one in some if one is not None], axis=0) for style, some in spectra.items()}
    print_table(cbct, results, cbct.body[numbers], centres)
    shown = (len(numbers) * 3 // 4, *bounding_box(cbct.body.any(0)))
    slices = {name: hu[shown] for name, hu in ({"CBCT": cbct.hu[numbers]} | results).items()}
    arguments.out.mkdir(parents=True, exist_ok=True)
    draw_styles(slices).savefig(arguments.out / "styles.png", dpi=90)
    codes = {style: torch.cat([style_codes(image, model) for image in images]) for style, images in scans.items()}
    draw_codes(model, codes).savefig(arguments.out / "style-codes.png", dpi=80)


if __name__ == "__main__":
    main()
