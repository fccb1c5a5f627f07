"""The settings in a `tuning.json`."""

from pathlib import Path
from typing import Any

from clearcone.config import read_json
from clearcone.errors import Code, InputError

FORMAT_VERSION = 1


def read_tuned_settings(path: Path) -> dict[str, Any]:
    """The best η and T̃, and the model that they were found for if the file names it."""
    tuning = read_json(path)
    if "best" not in tuning or tuning.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(
            f"{path} is no tuning.json that this release of ClearCone wrote or can read.", Code.BAD_SETTING
        )
    if not (isinstance(best := tuning["best"], dict) and {"eta", "steps"} <= set(best)):
        raise InputError(f"{path} holds no settings: none kept enough of the anatomy.", Code.BAD_SETTING)
    return {"model": tuning.get("model"), "eta": best["eta"], "steps": best["steps"]}
