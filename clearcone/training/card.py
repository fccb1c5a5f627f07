"""What a bundle says about itself: MONAI's metadata, the model card, and the training curves."""

import io
import json
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from matplotlib.figure import Figure

from clearcone import __version__
from clearcone.compute.process_group import ProcessGroup
from clearcone.training.cache import VALIDATION, SliceCache
from clearcone.training.config import Data
from clearcone.training.state import TrainingState
from clearcone.translators.bundles import CARD, TRAINING, Bundle

_METADATA_SCHEMA = (
    "https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/meta_schema_20240725.json"
)
_OLDEST_MONAI = "1.6.0"
PROCESSOR_SECONDS = "training_processor_seconds"  # in the metadata, summed over the runs that led to the weights
_NOT_DRAWN = ("step", "seconds", "processor_seconds", "validation_input_mae_hu")

_CARD = """# {name}

{description}

## Data

{train.slices} {modality} slices of {train.patients} patients, with {validation.slices} slices of \
{validation.patients} others held out.{real_cbct} Add their source, licence and credit before you share this model.

## Training

{steps} steps of {batch} slices in {minutes:.0f} minutes on {hardware}, from {start}.
That took {processor_minutes:.0f} minutes of processor time, and {all_processor_minutes:.0f} with the runs before it.
`configs/train.json` holds every setting.

{command}![Training curves](curves.png)

## Figures

{figures}

## Limits

This model has not been checked on real scans. Run `clearcone commission` on yours before you trust it.
"""


@dataclass(frozen=True)
class Provenance:
    cache: SliceCache
    start: Bundle | None
    processes: ProcessGroup
    command: str


def describe(name: str, state: TrainingState, provenance: Provenance) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The bundle's metadata, and its documents by path."""
    config, record, processes, start = state.config, state.record, provenance.processes, provenance.start
    modality = config.stages.modality.upper()
    description = f"A {config.network} trained on {modality} by ClearCone."
    takes_cbct = config.data.real_share > 0 or config.recipe in ("stylenet", "unpaired-shading")
    has_seen_cbct = takes_cbct and provenance.cache.cbct.slices > 0
    own_seconds = round(record.processor_seconds * processes.size)
    all_seconds = own_seconds + (start.metadata().get(PROCESSOR_SECONDS, 0) if start else 0)
    card = _CARD.format(
        name=name,
        description=description,
        modality=modality,
        train=provenance.cache.train,
        validation=provenance.cache.validation,
        real_cbct=f" It also learnt from {provenance.cache.cbct.slices} slices of real CBCT." * has_seen_cbct,
        steps=record.step,
        batch=config.schedule.batch * processes.size,
        minutes=record.seconds / 60,
        processor_minutes=own_seconds / 60,
        all_processor_minutes=all_seconds / 60,
        hardware=f"{processes.size} {processes.device.type.upper()} process(es)",
        start=f"the weights of `{start.folder.name}`" if start else "random weights",
        command=f"    {provenance.command}\n\n" if provenance.command else "",
        figures=_figures(record.history, config.data, provenance.cache),
    )
    documents = {
        CARD: card.encode(),
        TRAINING: json.dumps(config.model_dump(), indent=2).encode(),
        "docs/history.json": json.dumps(record.history, indent=2).encode(),
        "docs/curves.png": _curves(record.history),
    }
    metadata = _metadata(name, description, modality, record.step, is_field=config.is_shading)
    return metadata | {PROCESSOR_SECONDS: all_seconds}, documents


def _metadata(name: str, description: str, modality: str, steps: int, *, is_field: bool) -> dict[str, Any]:
    image = {
        "type": "image",
        "format": "relative attenuation",
        "modality": modality,
        "num_channels": 1,
        "spatial_shape": ["64*n", "64*n"],
        "dtype": "float32",
        "value_range": [],
        "is_patch_data": False,
        "channel_def": {"0": "air 0, water 1"},
    }
    field = image | {
        "format": "a gain and an offset, at every fourth pixel",
        "num_channels": 2,
        "spatial_shape": ["16*n", "16*n"],
        "channel_def": {"0": "gain", "1": "offset"},
    }
    return {
        "schema": _METADATA_SCHEMA,
        "name": name,
        "version": "1.0.0",
        "changelog": {"1.0.0": "Trained"},
        "monai_version": _OLDEST_MONAI,
        "pytorch_version": version("torch"),
        "numpy_version": version("numpy"),
        "required_packages_version": {"clearcone": __version__},
        "task": "Medical image translation",
        "description": description,
        "authors": "",
        "copyright": "",
        "intended_use": "Research",
        "network_data_format": {"inputs": {"image": image}, "outputs": {"pred": field if is_field else image}},
        "training_steps": steps,
    }


def _figures(history: list[dict[str, float]], data: Data, cache: SliceCache) -> str:
    last = history[-1]
    if "validation_mae_hu" not in last:
        return "No patient was held out, so nothing was measured."
    kind = "simulated CBCT of the held-out patients" if data.simulate else "the held-out patients' own scans as input"
    kind = "real CBCT of the held-out patients" if cache.pairs[VALIDATION].slices else kind
    return (
        f"Mean absolute error in the body, on {kind}: {last['validation_input_mae_hu']:.1f} HU going in, "
        f"and {last['validation_mae_hu']:.1f} HU coming out."
    )


def _curves(history: list[dict[str, float]]) -> bytes:
    names = [name for name in history[-1] if name not in _NOT_DRAWN]
    figure = Figure(figsize=(2.4 * len(names), 2.4), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        rows = [row for row in history if name in row]
        axes.plot([row["step"] for row in rows], [row[name] for row in rows], marker=".")
        axes.set(title=name, xlabel="step")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=80)
    return picture.getvalue()
