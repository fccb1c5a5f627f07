"""What a site's own scans become: a slice cache to train on, or one more style."""

from dataclasses import dataclass
from pathlib import Path

from clearcone.operations.options import ModelChoice
from clearcone.progress import Progress, silent
from clearcone.synthesis.model import load_model
from clearcone.training.add_centre import write_with_centre
from clearcone.training.cache import SliceCache
from clearcone.training.prepare import write_cache
from clearcone.training.sources import find_sources


@dataclass(frozen=True)
class Preparation:
    cache: SliceCache
    left_out: list[str]  # each scan with its reason


@dataclass(frozen=True)
class AddedCentre:
    style: str
    left_out: list[str]


def prepare(
    folder: Path | str, cache: Path | str, *, modality: str = "ct", centres: bool = False, progress: Progress = silent
) -> Preparation:
    """Turn the scans under `folder` into a new slice cache. `centres` takes each subfolder as one centre."""
    sources = find_sources(Path(folder), modality, by_centre=centres)
    left_out = write_cache(sources, Path(cache), modality=modality, progress=progress)
    return Preparation(SliceCache.open(Path(cache)), left_out)


def add_centre(
    folder: Path | str,
    output: Path | str,
    *,
    name: str | None = None,
    model: ModelChoice = "stylenet",
    device: str = "auto",
    progress: Progress = silent,
) -> AddedCentre:
    """Write a copy of a StyleNet model that also has the style of the CT scans under `folder`."""
    style = name or Path(folder).resolve().name
    return AddedCentre(style, write_with_centre(load_model(model, device), style, Path(folder), Path(output), progress))
