"""Checks the map of expected error against the true error, or fits its weights.

    python -m benchmarks.expected_error CACHE [--fit] [--real FOLDER]

CACHE is a slice cache: its validation patients are scored, and its training patients fitted, on simulated CBCT.
FOLDER holds real pairs, as for `clearcone commission`.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import optimize, stats

from benchmarks.simulated_cases import simulated_stacks
from clearcone.progress import silent
from clearcone.quality.commissioning.cases import find_cases
from clearcone.records.masks import Mask
from clearcone.settings import Settings
from clearcone.synthesis.expected_error import NEAR_MM, expected_error_hu, signs_of_error
from clearcone.synthesis.model import load_model
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Output, Translation
from clearcone.training.cache import SliceCache, Split

BATCHES, ERROR_BLUR_MM, EVERY_NTH_VOXEL = 6, 3.0, 23


def simulated(split: Split) -> tuple[Stack, Hu, Mask]:
    cbct, ct = simulated_stacks(split, BATCHES)
    return cbct, ct.hu, ct.body


def report(name: str, cbct: Stack, ct_hu: Hu, mask: Mask, *, fit: bool = False) -> None:
    translated = TranslatedCbct(Translation(cbct.as_scan(), load_model()))
    corrected, sct = (translated.result(Settings(), silent, output) for output in (Output.CORRECTED, Output.SCT))
    chosen = np.flatnonzero(mask & sct.body)[::EVERY_NTH_VOXEL]
    true = cbct.smoothed(np.abs(sct.hu - ct_hu), ERROR_BLUR_MM).ravel()[chosen]
    if fit:
        near = [cbct.smoothed(sign, NEAR_MM) for sign in signs_of_error(cbct, cbct.hu, corrected.hu, sct.hu)]
        signs = np.stack([np.ones_like(true), *(sign.ravel()[chosen] for sign in near)], 1)
        print("Floor and weights:", optimize.nnls(signs, true)[0].round(2))
    expected = expected_error_hu(cbct, corrected, sct).ravel()[chosen]
    correlation = stats.spearmanr(expected, true).statistic
    print(
        f"{name}: rank correlation {correlation:.2f}; mean expected {expected.mean():.0f} HU, true {true.mean():.0f} HU"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--fit", action="store_true")
    parser.add_argument("--real", type=Path)
    arguments = parser.parse_args()
    cache = SliceCache.open(arguments.cache)
    report("Simulated", *simulated(cache.train if arguments.fit else cache.validation), fit=arguments.fit)
    for case in find_cases(arguments.real) if arguments.real else []:
        cbct, reference = case.read()
        if reference:
            report(f"Real, {case.scan.path}", cbct, reference.hu, reference.mask)


if __name__ == "__main__":
    main()
