"""The networks alone, beside the machine's matrix-product rate."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import Figures, median_ms
from clearcone.compute.device import mixed_precision
from clearcone.settings import DEFAULTS, Settings
from clearcone.synthesis.model import Model, load_model

_SIDES_PX = (192, 384)


def time_networks(study: Path | None) -> Figures:
    """Shading and four steps, for each slice."""
    runtime = load_model().runtime
    side = 8192 if runtime.device.type == "cuda" else 2048
    matrix = torch.randn(side, side, device=runtime.device).to(runtime.dtype)
    yield f"Matrix product in {runtime.dtype}, GFLOP/s", 2 * side**3 / 1e6 / _device_ms(lambda: matrix @ matrix)
    for name in ("fgdm", "stylenet"):
        for side_px in _SIDES_PX:
            for batch in (1, runtime.batch_slices):
                slices = 2 * torch.rand(batch, 1, side_px, side_px, device=runtime.device)
                work = partial(_run, load_model(name), slices)
                yield f"{name}, {side_px}², in batches of {batch}", (ms := _device_ms(work)) / batch
        with FlopCounterMode(display=False) as counter, torch.no_grad():
            work()
        yield f"{name}, the last of these in GFLOP/s", counter.get_total_flops() / 1e6 / ms
    if study:
        for side_px in _SIDES_PX:
            with mixed_precision(torch.device("cpu")):
                yield f"The study on the CPU, {side_px}²", _device_ms(_study(study, torch.rand(1, 1, side_px, side_px)))


def _run(model: Model, slices: Tensor) -> None:
    assert model.translator and model.run_translator
    model.run_shading(slices)
    conditions = model.translator.conditions(slices, Settings(), range(len(slices)), first_estimate=False)
    model.run_translator(slices, *conditions)


def _study(folder: Path, slices: Tensor) -> Callable[[], object]:
    sys.path.insert(0, str(folder))
    script = import_module("translate")
    shading, network = script.load(script.Shading(), "shading"), script.load(script.denoiser(), "signed")
    return lambda: script.fgdm.translate(network, "signed", shading(slices), DEFAULTS.eta, DEFAULTS.steps)


@torch.inference_mode()
def _device_ms(work: Callable[[], object]) -> float:
    def finish() -> None:
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    finish()
    return median_ms(finish)
