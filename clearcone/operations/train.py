"""A model from a slice cache. This needs no imaging library."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clearcone.config import updated
from clearcone.progress import Progress, silent
from clearcone.training import run
from clearcone.training.config import load_config
from clearcone.training.loop import Report


def train(
    kind: str,
    cache: Path | str,
    output: Path | str,
    *,
    init: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    shading: str | Path = "shading",
    config: Path | str | None = None,
    changes: Mapping[str, Any] | None = None,
    device: str = "auto",
    command: str = "",
    progress: Progress = silent,
    report: Report = lambda row: None,
) -> Path | None:
    """Train a model of one of the presets into the new folder `output`. The same call resumes a killed run.

    `config` is a JSON file of settings, and `changes` holds more. `command` goes on the model card. Under torchrun,
    only the process that wrote the bundle returns its folder.
    """
    limits = {name: value for name, value in (("minutes", minutes), ("steps", steps)) if value is not None}
    settings = updated(load_config(kind, Path(config) if config else None), changes or {})
    bundle = run.train(
        updated(settings, {"schedule": limits}),
        Path(cache),
        Path(output),
        init=init,
        shading=shading,
        device=device,
        command=command,
        progress=progress,
        report=report,
    )
    return bundle.folder if bundle else None
