"""A CBCT with its registered planning CT, and the voxels in which the two show the same."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from clearcone.adaptation.archive import digest_of
from clearcone.errors import InputError
from clearcone.files import atomic
from clearcone.formats.search import FoundScan
from clearcone.formats.transforms import read_registration, write_registration
from clearcone.progress import silent
from clearcone.records.masks import Mask
from clearcone.records.pairing import check_pair
from clearcone.records.registration import Method
from clearcone.registration.resampling import in_hu
from clearcone.settings import DEFAULTS
from clearcone.synthesis.registered_ct import RegisteredCt
from clearcone.synthesis.stack import Hu, Stack
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Output
from clearcone.units import AIR_HU, TISSUE_FROM_HU

_NOISE_MM, _ORGAN_MM, _SHADING_MM = 1.5, 3.0, 20.0
_OTHER_MATTER_HU, _MARGIN_MM = 300, 2.5
_UNENHANCED_HU, _ENHANCED_BY_HU = (-150, 75), 25
_BONE_FROM_HU, _BONE_REACH_MM = 200, 5.0
_LEAST_EVIDENCE = 0.01
_MOST_CHANGED_SHARE = 0.35  # of a slice's body. Beyond it, the rest is unlikely to be registered well
_LEAST_TRUSTED_SHARE = 0.2  # of the body that both scans reach


@dataclass(frozen=True)
class RegisteredPair:
    ct: RegisteredCt
    trusted: Mask

    @classmethod
    def of(cls, cbct: TranslatedCbct, planning_ct: FoundScan, transform: Path) -> Self:
        """The registration is kept in the file `transform`, as a patient who is held out needs it again."""
        check_pair(cbct.source.header, planning_ct.header)
        how = read_registration(transform) if transform.exists() else Method.DEFORMABLE
        ct = cbct.registered(in_hu(planning_ct.read()), how, silent)
        if how is Method.DEFORMABLE:
            with atomic(transform) as draft:
                write_registration(ct.registration, draft)
        corrected = cbct.result(DEFAULTS, silent, Output.CORRECTED)
        trusted = same_in_both(corrected, ct.stack, ct.known & cbct.coverage.well_seen)
        if trusted[ct.compared_region(corrected)].mean() < _LEAST_TRUSTED_SHARE:
            raise InputError("Too little of it agrees with its planning CT, even once they are registered.")
        return cls(ct, trusted)


def transform_file(cache: Path, cbct: FoundScan) -> Path:
    return cache / f"{digest_of(cbct)}.h5"


def same_in_both(cbct: Stack, ct: Stack, seen: Mask) -> Mask:
    """All that is `seen` but for gas that moved, contrast agent, and what is registered poorly.

    The scanner's own errors are what is to be learnt, so they must not count as change. They are slow or faint.
    """
    planned = ct.smoothed(ct.hu, _ORGAN_MM)
    evened = cbct.hu + _slow_error_hu(cbct, ct, planned, seen) * (cbct.hu > TISSUE_FROM_HU)
    other_matter = np.abs(ct.smoothed(evened - ct.hu, _NOISE_MM)) > _OTHER_MATTER_HU
    today = ct.smoothed(evened, _ORGAN_MM)
    beside_bone = ~ct.eroded(np.minimum(today, planned) < _BONE_FROM_HU, _BONE_REACH_MM)
    enhanced = (planned > _UNENHANCED_HU[1]) & (planned - today > _ENHANCED_BY_HU) & ~beside_bone
    body = seen & (ct.body | cbct.body)
    changed_share = (other_matter & body).sum((1, 2)) / np.maximum(body.sum((1, 2)), 1)
    fits = body.any((1, 2)) & (changed_share < _MOST_CHANGED_SHARE)
    is_couch = ~body & (planned > AIR_HU / 2 + TISSUE_FROM_HU / 2)  # which the two scanners do not share
    return seen & fits[:, None, None] & ct.eroded(~(other_matter | enhanced | is_couch), _MARGIN_MM)


def _slow_error_hu(cbct: Stack, ct: Stack, planned: Hu, seen: Mask) -> Hu:
    """What the CBCT lacks, as far as tissue without contrast agent tells."""
    plain = seen & (planned > _UNENHANCED_HU[0]) & (planned < _UNENHANCED_HU[1]) & (cbct.hu > TISSUE_FROM_HU)
    total, evidence = (ct.smoothed(part, _SHADING_MM) for part in ((ct.hu - cbct.hu) * plain, plain.astype(np.float32)))
    return total / np.maximum(evidence, _LEAST_EVIDENCE)
