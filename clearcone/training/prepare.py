"""Turns folders of scans into a slice cache, split by patient."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray

from clearcone.config import write_json
from clearcone.errors import InputError
from clearcone.files import atomic, check_is_new
from clearcone.progress import Progress, silent
from clearcone.synthesis.model import load_model
from clearcone.synthesis.working_scan import WorkingScan
from clearcone.training.cache import FORMAT_VERSION, INDEX, STEPS_PER_ATTENUATION, TRAIN, VALIDATION
from clearcone.training.sources import Source
from clearcone.translators.shading import correct
from clearcone.translators.stages import Stages
from clearcone.units import CANVAS_PX, HU_PER_ATTENUATION, TISSUE_FROM_ATTENUATION

VALIDATION_SHARE = 0.1
_CLOSEST_SLICES_MM = 3.0
_LEAST_TISSUE_SHARE = 0.01
_MOST_CT_SHADING_HU = 45  # real CT moves by under 20, and real CBCT by over 90


def prepare(sources: Sequence[Source], cache: Path, *, modality: str = "ct", progress: Progress = silent) -> list[str]:
    """Write the cache. Returns a line for each scan that was left out, with the reason."""
    check_is_new(cache)
    # MR has no fixed scale to keep, and loses less when its field of view fills the canvas.
    stages = Stages(modality=modality, size_px=CANVAS_PX if modality == "mr" else 0)
    used: list[tuple[Source, int]] = []
    left_out = []
    with atomic(cache) as draft:
        draft.mkdir()
        for done, source in enumerate(sources):
            progress(done / len(sources))
            try:
                slices = _slices(source, stages)
            except InputError as error:
                left_out.append(f"{source.scan.path}: {error}")
                continue
            np.save(draft / f"{len(used)}.npy", slices)
            used.append((source, len(slices)))
        splits = _split_patients([source for source, _ in used])
        if not any(splits[source.patient] == TRAIN and not source.is_cbct for source, _ in used):
            raise InputError(f"Found no {modality.upper()} scan to train on. {' '.join(left_out[:1])}".strip())
        numbers = {patient: number for number, patient in enumerate(splits)}
        scans = [
            {
                "file": f"{index}.npy",
                "slices": depth,
                "patient": numbers[source.patient],
                "split": splits[source.patient],
                "centre": source.centre,
                "is_cbct": source.is_cbct,
            }
            for index, (source, depth) in enumerate(used)
        ]
        write_json(draft / INDEX, {"format": FORMAT_VERSION, "modality": modality, "scans": scans})
    progress(1.0)
    return left_out


def _slices(source: Source, stages: Stages) -> NDArray[np.int16]:
    if source.is_cbct and not source.centre:
        raise InputError("It is a CBCT, and models learn from CT alone.")
    scan = WorkingScan(source.scan.read(), stages, torch.device("cpu"))
    numbers = scan.occupied[:: max(1, round(_CLOSEST_SLICES_MM / scan.view.slice_mm))]
    canvases = (scan.batch([number]).canvas[0, 0] for number in numbers)
    slices = [
        _centred(one) for one in canvases if (one > TISSUE_FROM_ATTENUATION).sum() > _LEAST_TISSUE_SHARE * CANVAS_PX**2
    ]
    if not slices:
        raise InputError("It shows no tissue.")
    if stages.modality == "ct" and not source.is_cbct and (shading_hu := _shading_hu(slices)) > _MOST_CT_SHADING_HU:
        raise InputError(f"It looks like a CBCT: shading correction would move it by {shading_hu:.0f} HU.")
    return (torch.stack(slices) * STEPS_PER_ATTENUATION).round().clamp(max=2**15 - 1).short().numpy()


@torch.inference_mode()
def _shading_hu(slices: list[torch.Tensor]) -> float:
    """A CBCT that nothing names as one would teach a model its errors."""
    some = torch.stack([slices[len(slices) * quarter // 4] for quarter in (1, 2, 3)])[:, None]
    run_shading = load_model("shading", "cpu").run_shading
    assert run_shading
    return HU_PER_ATTENUATION * float(
        (correct(some, run_shading(some))[0] - some)[some > TISSUE_FROM_ATTENUATION].abs().mean()
    )


def _centred(canvas: torch.Tensor) -> torch.Tensor:
    """The standard canvas around the tissue's centre."""
    top, left = (canvas > TISSUE_FROM_ATTENUATION).nonzero().float().mean(0).long().tolist()
    return F.pad(canvas, [CANVAS_PX // 2] * 4)[top : top + CANVAS_PX, left : left + CANVAS_PX].clone()


def _split_patients(sources: Sequence[Source]) -> dict[str, str]:
    """Patients under a folder named `validation` are held out. Without one, a tenth of each centre's are."""
    patients = sorted({source.patient for source in sources}, key=lambda name: hashlib.sha256(name.encode()).digest())
    held_out = {source.patient for source in sources if VALIDATION in source.scan.path.parts}
    for centre in () if held_out else {source.centre for source in sources}:
        with_ct = {source.patient for source in sources if source.centre == centre and not source.is_cbct}
        if len(with_ct) > 1:
            count = max(1, round(VALIDATION_SHARE * len(with_ct)))
            held_out.update([patient for patient in patients if patient in with_ct][:count])
    return {patient: VALIDATION if patient in held_out else TRAIN for patient in patients}
