"""Measures what η, T̃ and the diffusion steps do, and draws the η by T̃ grid.

    python benchmarks/sliders.py FOLDER OUT [--model MODEL]

FOLDER holds CBCTs and clean CTs, as for `clearcone commission`. Writes a picture for each CBCT to OUT.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from clearcone.quality.commissioning.cases import Case, find_cases
from clearcone.quality.commissioning.contrast import KINDS, KeptContrast
from clearcone.quality.commissioning.roles import Role
from clearcone.quality.commissioning.texture import Spectrum, ct_spectrum, flat_patches, noise_spectrum
from clearcone.quality.evaluation.features import feature_network, frechet_distance
from clearcone.quality.streaks import plain_tissue, streaks_hu
from clearcone.records.masks import bounding_box
from clearcone.records.pictures import SOFT_TISSUE_WINDOW_HU
from clearcone.settings import DEFAULTS, Settings
from clearcone.synthesis.model import Model, load_model
from clearcone.synthesis.stack import Hu, mean
from clearcone.synthesis.translation import Output, Translation
from clearcone.units import AIR_HU

PAIRS = [(10, 4), (5, 4), (15, 4), (25, 4), (50, 4), (10, 1), (10, 3), (10, 5), (10, 6), (10, 8), (25, 6)]
GRID_ETAS, GRID_STEPS = (5, 15, 25), (1, 4, 5, 6)
LESIONS = [kind for kind in KINDS if kind.family == "Lesions"]
SLICES, FID_SLICES = 6, 32


class Trial:
    """One CBCT under one model."""

    def __init__(self, case: Case, model: Model) -> None:
        self.model, (self.cbct, self.reference) = model, case.read()
        self.translation = Translation(self.cbct.as_scan(), model, hu_offset=0)
        self.full = self.cbct.full_slices().tolist()
        self.numbers = [self.full[int(len(self.full) * (part + 0.5) / SLICES)] for part in range(SLICES)]

    def slices(self, numbers: list[int], settings: Settings = DEFAULTS, output: Output = Output.SCT) -> Hu:
        return self.translation.slices(numbers, settings, output).astype(np.float32)

    def print_sliders(self) -> None:
        cbct, body = self.cbct, self.cbct.body[self.numbers]
        results = {(eta, steps): self.slices(self.numbers, Settings(eta=eta, steps=steps)) for eta, steps in PAIRS}
        tissue, lesions = plain_tissue(cbct, results[10, 4]), KeptContrast(cbct, self.model, LESIONS)
        before_hu = streaks_hu(cbct, cbct.hu[self.numbers], tissue)
        print(f"| η, T̃ | From the default, HU | Streaks left of {before_hu:.0f} HU, % | Lesions, worst kind, % kept |")
        for (eta, steps), hu in results.items():
            moved_hu, left = mean(np.abs(hu - results[10, 4])[body]), streaks_hu(cbct, hu, tissue) / before_hu
            worst = lesions.measure(Settings(eta=eta, steps=steps))[0]
            print(f"| {eta}, {steps} | {moved_hu:.1f} | {100 * left:.0f} | {worst.value:.0f} ({worst.worst_case}) |")
        for one, other in (((5, 4), (25, 4)), ((10, 1), (10, 5))):
            print(f"From {one} to {other}: {mean(np.abs(results[one] - results[other])[body]):.1f} HU")

    def print_steps(self, ct: Spectrum) -> None:
        """The first estimate is what there is before the steps."""
        numbers = self.full[:: -(-len(self.full) // FID_SLICES)]
        results = {output: self.slices(numbers, output=output) for output in (Output.FIRST_ESTIMATE, Output.SCT)}
        chosen = flat_patches(self.cbct, results[Output.SCT])
        for output, hu in results.items():
            distance_db = mean(np.abs(10 * np.log10(noise_spectrum(self.cbct, hu, chosen) / ct)))
            print(f"{output}: {distance_db:.1f} dB from the CT's noise spectrum{self._fid(hu, numbers)}")

    def _fid(self, hu: Hu, numbers: list[int]) -> str:
        if not self.reference:
            return ""
        mask, describe = self.reference.mask[numbers], feature_network()
        shown = (mask.any((1, 2)), *bounding_box(mask.any(0)))
        images = (np.where(mask, image, np.float32(AIR_HU))[shown] for image in (hu, self.reference.hu[numbers]))
        return f", FID {frechet_distance(*map(describe, images)):.1f}"

    def grid(self) -> Figure:
        middle = self.numbers[SLICES // 2]
        box = bounding_box(self.cbct.body[middle])
        height, width = self.cbct.hu[middle][box].shape
        figure = Figure(figsize=(12, 9 * height / width + 0.9), layout="constrained")
        panels = figure.subplots(len(GRID_ETAS), len(GRID_STEPS), subplot_kw={"xticks": [], "yticks": []})
        for axes, (eta, steps) in zip(panels.flat, product(GRID_ETAS, GRID_STEPS), strict=True):
            [hu] = self.slices([middle], Settings(eta=eta, steps=steps))
            axes.imshow(hu[box], cmap="gray", clim=SOFT_TISSUE_WINDOW_HU)
            axes.set_title(f"η {eta}, T̃ {steps}")
        return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("folder", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", default="fgdm")
    arguments = parser.parse_args()
    model, cases = load_model(arguments.model), find_cases(arguments.folder)
    spectra = [ct_spectrum(case.read()[0]) for case in cases if case.role is Role.CT]
    ct = np.median([spectrum for spectrum in spectra if spectrum is not None], axis=0)
    for case in (case for case in cases if case.role is Role.CBCT):
        print(case.scan.path)
        trial = Trial(case, model)
        trial.print_sliders()
        trial.print_steps(ct)
        trial.grid().savefig(arguments.out / f"sliders-{case.scan.path.parent.name}.png", dpi=100)


if __name__ == "__main__":
    main()
