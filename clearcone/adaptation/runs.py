"""The two runs that adapt a model: first its shading, and then its translator behind that."""

from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

from clearcone.config import updated
from clearcone.errors import Code, InputError
from clearcone.synthesis.model import Model
from clearcone.training.config import TrainingConfig, load_config
from clearcone.translators.fgdm.networks import SelectiveFGDM, SignedFGDM
from clearcone.translators.stylenet.network import StyleNet

SHADING_SHARE = 0.7  # of the time: most of a scanner's error is slow
_UNENDING_STEPS = 10**9

# An archive has few patients, and the simulator's are there only so that nothing is forgotten.
_FEW_PATIENTS: dict[str, Any] = {
    "schedule": {"warm_up_steps": 20, "average_steps": 60, "validations": 5, "validation_slices": 16},
    "data": {"first_pairs": 32, "reuse": 16.0},
}
# The quickest way to lose a scanner's blotches is to flatten all that is faint, so the twins weigh far more than usual.
_GUARDED_SHADING: dict[str, Any] = {
    "objective": {"inserts": 0.4, "enough_contrast": 0.95, "twin_shift_px": 0},
    "simulation": {"anatomy": {"lesions": 6, "lesion_diameter_mm": [10.0, 45.0], "lesion_contrast_hu": [40.0, 120.0]}},
}
_PAIRED_SHADING: dict[str, Any] = {
    "schedule": {"batch": 4, "learning_rate": 3e-4},
    "data": {"real_share": 0.75},
    "objective": {"twin_share": 0.5},
}
_PAIRED_TRANSLATOR: dict[str, Any] = {
    "schedule": {"batch": 6, "learning_rate": 5e-5},
    "data": {"real_share": 0.5, "crop_px": 96},
}
_UNPAIRED_SHADING: dict[str, Any] = {
    "recipe": "unpaired-shading",
    "schedule": {"batch": 3, "learning_rate": 1.5e-4, "critic_rate_ratio": 20.0, "adam_betas": [0.5, 0.99]},
    # A CT is crisper than a CBCT, so the critic would reward any rise of the gain. Scatter does call for some.
    "objective": {"adversarial": 0.04, "twin_share": 0.67, "excess_contrast": 1.0, "most_contrast": 1.15},
}
# Without pairs, only the twins tell a large, faint lesion from a blotch.
_GUARDED_LARGE_LESIONS: dict[str, Any] = {
    "objective": {"inserts": 1.2, "enough_contrast": 1.0},
    "simulation": {"anatomy": {"lesion_diameter_mm": [20.0, 55.0]}},
}
_UNPAIRED_TRANSLATOR: dict[str, Any] = {
    "schedule": {"batch": 3},
    "data": {"crop_px": 96},
    "style": {"simulated_sources": False},
}


@dataclass(frozen=True)
class Runs:
    paired: bool
    shading: TrainingConfig
    translator: TrainingConfig

    @classmethod
    def of(cls, model: Model, minutes: float, steps: int | None) -> Self:
        """`steps` ends each run after so many, if its share of the minutes has not ended it before."""
        if not isinstance(model.translator, SelectiveFGDM | SignedFGDM | StyleNet):
            cause = f"{model.name} cannot be adapted. Start from fgdm, stylenet, or a model that was made from one."
            raise InputError(cause, Code.BAD_SETTING)
        if not minutes > 0:
            raise InputError(f"minutes must be above 0, not {minutes:g}.", Code.BAD_SETTING)

        def config(preset: str, share: float, *changes: dict[str, Any]) -> TrainingConfig:
            limits = {"schedule": {"minutes": minutes * share, "steps": steps or _UNENDING_STEPS}}
            return reduce(updated, (_FEW_PATIENTS, *changes, limits), load_config(preset))

        paired = not isinstance(model.translator, StyleNet)
        own = [_PAIRED_SHADING] if paired else [_UNPAIRED_SHADING, _GUARDED_LARGE_LESIONS]
        shading = config("shading", SHADING_SHARE, _GUARDED_SHADING, *own)
        preset, changes = ("fgdm", _PAIRED_TRANSLATOR) if paired else ("stylenet", _UNPAIRED_TRANSLATOR)
        return cls(paired, shading, config(preset, 1 - SHADING_SHARE, changes))
