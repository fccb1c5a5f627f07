"""The networks alone, beside the machine's matrix-product rate."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import Figures, median_ms
from clearcone.settings import Settings
from clearcone.synthesis.model import Model, load_model

_SIDES_PX = (192, 384)


def time_networks() -> Figures:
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


def _run(model: Model, slices: Tensor) -> None:
    assert model.translator and model.run_translator
    model.run_shading(slices)
    conditions = model.translator.conditions(slices, Settings(), range(len(slices)), first_estimate=False)
    model.run_translator(slices, *conditions)


@torch.inference_mode()
def _device_ms(work: Callable[[], object]) -> float:
    def finish() -> None:
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    finish()
    return median_ms(finish)
