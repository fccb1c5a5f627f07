"""The style of a given CT."""

import torch

from clearcone.errors import InputError
from clearcone.records.scan import Scan
from clearcone.synthesis.model import Model
from clearcone.synthesis.working_scan import WorkingScan

_SAMPLED_SLICES = 16
_SOFT_TISSUE_SPREAD, _FEWEST_SOFT_PIXELS = 0.2, 2000


@torch.inference_mode()
def style_codes(ct: Scan, model: Model) -> torch.Tensor:
    """The code of each of some slices with enough soft tissue to show the scanner's noise."""
    if not (model.translator and model.styles):
        raise InputError(f"The model {model.name} has no styles.")
    try:
        scan = WorkingScan(ct, model.stages.modality, model.runtime.device)
    except InputError as error:  # its advice is for the CBCT
        raise InputError(f"The CT cannot give a style. {error.cause}") from error
    grid = scan.grid(model.stages.size_px)
    numbers = scan.occupied[:: max(1, len(scan.occupied) // _SAMPLED_SLICES)]
    canvases = (grid.to_canvas(scan.slices([number]).values) for number in numbers)
    usable = (one for one in canvases if ((one - 1).abs() < _SOFT_TISSUE_SPREAD).sum() > _FEWEST_SOFT_PIXELS)
    if not (codes := [model.translator.style_codes(canvas) for canvas in usable]):
        raise InputError("The CT shows too little soft tissue to take a style from.")
    return torch.cat(codes).cpu()


def style_code(ct: Scan, model: Model) -> tuple[float, ...]:
    return tuple(style_codes(ct, model).mean(0).tolist())
