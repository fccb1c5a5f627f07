"""Writes simulated CBCT of a cache's held-out patients, as cases for `clearcone evaluate`.

    python benchmarks/simulated_cases.py CACHE OUT

Every slice has an anatomy and a scanner of its own.
"""

import argparse
from pathlib import Path

import torch

import clearcone
from clearcone.simulation.config import SimulationConfig
from clearcone.synthesis.stack import Stack
from clearcone.training.cache import SliceCache, Split
from clearcone.training.pairs import SIMULATION_BATCH, simulated_pairs
from clearcone.units import AIR_HU, HU_PER_ATTENUATION, WORKING_PIXEL_MM

CASES, BATCHES, UNRELATED_SLICES_MM = 2, 4, 50.0


def simulated_stacks(split: Split, batches: int, seed: int = 0) -> tuple[Stack, Stack]:
    """The CBCT, and its CT."""
    torch.manual_seed(seed)
    device, config = torch.device("cpu"), SimulationConfig()
    pairs = torch.cat([simulated_pairs(split.draw(SIMULATION_BATCH, device), config) for _ in range(batches)])
    cbct, ct = (
        Stack(hu, (WORKING_PIXEL_MM, WORKING_PIXEL_MM), UNRELATED_SLICES_MM)
        for hu in (pairs * HU_PER_ATTENUATION + AIR_HU).numpy().swapaxes(0, 1)
    )
    return cbct, ct


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("cache", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    for seed in range(CASES):
        stacks = simulated_stacks(SliceCache.open(arguments.cache).validation, BATCHES, seed)
        for name, stack in zip(("cbct", "ct"), stacks, strict=True):
            clearcone.write_volume(stack.as_scan(), arguments.out / f"case-{seed}" / f"{name}.nii.gz")


if __name__ == "__main__":
    main()
