"""Turns folders of scans into a slice cache, split by patient."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from clearcone.errors import Code, InputError
from clearcone.files import atomic, check_is_new
from clearcone.progress import Progress, silent
from clearcone.records.scan import Scan
from clearcone.synthesis.calibration import UNCALIBRATED_FROM_HU, shading_change_hu
from clearcone.training.cache import (
    TRAIN,
    VALIDATION,
    CachedScan,
    write_index,
)
from clearcone.training.slicing import source_slices
from clearcone.training.sources import Source

VALIDATION_SHARE = 0.1


def write_cache(
    sources: Sequence[Source], cache: Path, *, modality: str = "ct", progress: Progress = silent
) -> list[str]:
    """Returns a line for each scan that was left out, with the reason."""
    check_is_new(cache)
    if modality not in ("ct", "mr"):
        raise InputError(f"modality must be ct or mr, not {modality!r}.", Code.BAD_SETTING)
    used: list[tuple[Source, dict[str, Any]]] = []
    left_out = []
    with atomic(cache) as draft:
        draft.mkdir()
        for done, source in enumerate(sources):
            progress(done / len(sources))
            try:
                used.append((source, _store(source, modality, draft, str(len(used)))))
            except InputError as error:
                left_out.append(f"{source.scan.path}: {error}")
        splits = _split_patients([source for source, _ in used])
        if not any(splits[source.patient] == TRAIN and not source.is_cbct for source, _ in used):
            raise InputError(f"Found no {modality.upper()} scan to train on. {' '.join(left_out[:1])}".strip())
        numbers = {patient: number for number, patient in enumerate(splits)}
        scans = [
            CachedScan(
                patient=numbers[source.patient],
                split=splits[source.patient],
                centre=source.centre,
                is_cbct=source.is_cbct,
                **stored,
            )
            for source, stored in used
        ]
        write_index(draft, modality, scans)
    progress(1.0)
    return left_out


def _store(source: Source, modality: str, folder: Path, name: str) -> dict[str, Any]:
    """Writes a scan's arrays, and returns what the index says of them."""
    if source.is_cbct and not source.centre:
        raise InputError("It is a CBCT, and models learn from CT alone.")
    scan = source.scan.read()
    found = source_slices(source, scan, modality)
    if modality == "ct" and not source.is_cbct:
        check_is_calibrated(scan)
    return found.store(folder, name)


def check_is_calibrated(ct: Scan) -> None:
    if shading_change_hu(ct) > UNCALIBRATED_FROM_HU:
        raise InputError(f"It looks like a CBCT: shading correction would move it by over {UNCALIBRATED_FROM_HU} HU.")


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
