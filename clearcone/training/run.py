"""A training run, from a slice cache to a bundle."""

import math
import shutil
from pathlib import Path

import torch
from torch import nn

from clearcone.compute.process_group import join_process_group
from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.files import check_is_new
from clearcone.progress import Progress, silent
from clearcone.training.cache import SliceCache
from clearcone.training.card import Provenance, describe
from clearcone.training.config import TrainingConfig
from clearcone.training.loop import Report, fit
from clearcone.training.recipes.fgdm import FGDMRecipe
from clearcone.training.recipes.recipe import Recipe
from clearcone.training.recipes.shading import ShadingRecipe
from clearcone.training.recipes.stylenet import StyleNetRecipe
from clearcone.training.recipes.unpaired_shading import UnpairedShadingRecipe
from clearcone.training.state import TrainingState
from clearcone.translators.bundles import Bundle, build_network, write_bundle
from clearcone.translators.translator import Translator

_RECIPES: dict[str, type[Recipe]] = {
    "shading": ShadingRecipe,
    "unpaired-shading": UnpairedShadingRecipe,
    "fgdm": FGDMRecipe,
    "stylenet": StyleNetRecipe,
}


def checkpoint_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint") / "state.safetensors"


def train(
    config: TrainingConfig,
    cache_folder: Path,
    output: Path,
    *,
    init: str | Path | None = None,
    shading: str | Path = "shading",
    device: str = "auto",
    command: str = "",
    progress: Progress = silent,
    report: Report = lambda row: None,
) -> Bundle | None:
    """Train a model into the new folder `output`. The same call resumes a run that was killed.

    `init` is a model to start from, and `shading` the shading model that a translator is trained behind.
    Under torchrun, only the process that writes the bundle returns it.
    """
    output = output.resolve()
    check_is_new(output)
    if (checkpoint := checkpoint_of(output)).exists():
        config = TrainingState.config_to_resume(checkpoint, config)
    cache = SliceCache.open(cache_folder)
    if cache.modality != config.stages.modality:
        raise InputError(
            f"The cache holds {cache.modality.upper()}, but this model is for {config.stages.modality.upper()}."
        )
    if config.recipe not in _RECIPES:
        raise InputError(f"Unknown recipe {config.recipe!r}. Choose from: {', '.join(_RECIPES)}.")
    front = Bundle.find(shading) if config.stages.shading and not config.is_shading else None
    start = Bundle.find(init) if init else None
    config, schedule = _sized_like(config, start, checkpoint), config.schedule
    with join_process_group(device) as processes:
        torch.manual_seed(schedule.seed)  # every process starts from the same weights
        recipe = _RECIPES[config.recipe](config, cache, processes.device, front)
        state = TrainingState(_starting_network(recipe, start, checkpoint), recipe.critic, config, processes.device)
        if checkpoint.exists():
            state.restore(checkpoint)
        if processes.agree(state.record.step) != state.record.step:
            raise InputError("The hosts see different checkpoints. Put the output on a disk that all of them share.")
        steps = schedule.steps or math.ceil(schedule.epochs * cache.train.slices / (schedule.batch * processes.size))
        shown = progress if processes.is_leader else silent
        fit(state, recipe, processes, steps=steps, checkpoint=checkpoint, progress=shown, report=report)
    if not processes.is_leader:
        return None
    metadata, documents = describe(output.name, state, Provenance(cache, start, processes, command))
    bundle = write_bundle(
        output,
        state.average,
        options=recipe.network_options(),
        stages=config.stages,
        metadata=metadata,
        documents=documents,
        shading=front,
    )
    shutil.rmtree(checkpoint.parent, ignore_errors=True)
    return bundle


def _sized_like(config: TrainingConfig, start: Bundle | None, checkpoint: Path) -> TrainingConfig:
    """A network that goes on from trained weights has their widths, whatever the preset's are."""
    if checkpoint.exists():
        trained = TrainingState.about(checkpoint)["config"]["network_options"]
    else:
        trained = start.network_options() if start else {}
    widths = {"widths": trained["widths"]} if "widths" in trained else {}
    return updated(config, {"network_options": widths})


def _starting_network(recipe: Recipe, start: Bundle | None, checkpoint: Path) -> nn.Module:
    network = build_network(recipe.config.network, recipe.network_options())
    if start and not checkpoint.exists():
        trained = start.load_network()
        try:
            if isinstance(network, Translator):
                network.start_from(trained)
            else:
                network.load_state_dict(trained.state_dict())
        except RuntimeError as error:
            raise InputError(f"Cannot start from {start.folder.name}: it is another network than this one.") from error
    recipe.adapt(network, is_trained=start is not None)
    return network
