"""The weight store: MONAI bundles with safetensors weights. Loading one runs no code from it."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from clearcone.config import read_json, updated, write_json
from clearcone.errors import InputError
from clearcone.files import atomic, shipped_folder
from clearcone.translators.fgdm.networks import PaperFGDM, SelectiveFGDM, SignedFGDM
from clearcone.translators.shading import ShadingNet
from clearcone.translators.stages import Stages
from clearcone.translators.stylenet.network import StyleNet
from clearcone.translators.stylenet.paper import PaperStyleNet

FORMAT_VERSION = 1
METADATA, INFERENCE, TRAINING = "configs/metadata.json", "configs/inference.json", "configs/train.json"
WEIGHTS, CARD, OWN_SHADING = "models/model.safetensors", "docs/README.md", "shading"

# What `python -m monai.bundle run` does. The network alone is not the model: it needs the stages around it.
_MONAI_RUN = {
    "imports": ["$import clearcone"],
    "bundle_root": ".",
    "device": "auto",
    "image": "cbct.nii.gz",
    "output": "sct.nii.gz",
    "result": "$clearcone.translate(clearcone.read_volume(@image), @bundle_root, device=str(@device))",
    "run": ["$clearcone.write_volume(@result, @output)"],
}

_NETWORKS: dict[str, type[nn.Module]] = {
    kind.__name__: kind for kind in (ShadingNet, SelectiveFGDM, SignedFGDM, PaperFGDM, StyleNet, PaperStyleNet)
}


def build_network(name: str, options: Mapping[str, Any]) -> nn.Module:
    """A network with untrained weights."""
    if name not in _NETWORKS:
        raise InputError(f"Unknown network {name!r}. Choose from: {', '.join(_NETWORKS)}.")
    try:
        return _NETWORKS[name](**options)
    except TypeError as error:
        raise InputError(f"Wrong options for {name}: {error}") from error


@dataclass(frozen=True)
class Bundle:
    folder: Path

    @classmethod
    def find(cls, model: str | Path) -> "Bundle":
        """A shipped model by its name, or any bundle by its folder."""
        shipped = shipped_bundles()
        local = cls(Path(model).resolve()) if Path(model, METADATA).is_file() else None
        named = shipped.get(model) if isinstance(model, str) else None
        if local and named and local != named:
            raise InputError(f"{model} is a shipped model and a folder here. Write ./{model}, or rename the folder.")
        if not (found := named or local):
            raise InputError(f"No model at {str(model)!r}. Give a bundle's folder or one of: {', '.join(shipped)}.")
        return found

    def metadata(self) -> dict[str, Any]:
        metadata = read_json(self.folder / METADATA)
        version = metadata.get("clearcone_format")
        if not isinstance(version, int):
            raise InputError(f"{self.folder} is not a ClearCone bundle: it states no format version.")
        if version > FORMAT_VERSION:
            raise InputError(f"{self.folder} has the newer bundle format {version}. Upgrade ClearCone to use it.")
        return metadata

    def stages(self) -> Stages:
        return updated(Stages(), read_json(self.folder / INFERENCE).get("stages", {}))

    def shading(self) -> "Bundle":
        """The shading model that this one was trained behind."""
        own = self.folder / OWN_SHADING
        return Bundle(own) if own.is_dir() else shipped_bundles()["shading"]

    def network_options(self) -> dict[str, Any]:
        return {name: value for name, value in self._network_def().items() if name != "_target_"}

    def _network_def(self) -> dict[str, Any]:
        return read_json(self.folder / INFERENCE).get("network_def", {})

    def load_network(self) -> nn.Module:
        if not self.metadata().get("training_steps"):
            raise InputError(f"{self.folder} holds untrained weights.")
        # Only the class's name counts, so a bundle can name no other code and outlives a moved module.
        kind = str(self._network_def().get("_target_")).rpartition(".")[2]
        network = build_network(kind, self.network_options())
        try:
            weights = load_file(self.folder / WEIGHTS)
            network.load_state_dict(weights)
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InputError(f"The weights in {self.folder} are missing, damaged or of another network.") from error
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise InputError(f"The weights in {self.folder} are damaged: some are not finite.")
        return network.eval()


def bundles_in(folder: Path) -> dict[str, Bundle]:
    found = (metadata.parents[1] for metadata in folder.glob(f"[!.]*/{METADATA}"))
    return {bundle.name: Bundle(bundle) for bundle in sorted(found)}


def shipped_bundles() -> dict[str, Bundle]:
    return bundles_in(shipped_folder("models").resolve())


def write_bundle(
    folder: Path,
    network: nn.Module,
    *,
    options: Mapping[str, Any],
    stages: Stages,
    metadata: Mapping[str, Any],
    documents: Mapping[str, bytes],
    shading: Bundle | None = None,
) -> Bundle:
    """Write a new bundle whole or not at all. `documents` maps paths inside it to their content.

    A `shading` model of the user's own is copied in, so that the bundle stands alone.
    """
    target = f"{type(network).__module__}.{type(network).__name__}"
    weights = {name: tensor.detach().half().contiguous().cpu() for name, tensor in network.state_dict().items()}
    with atomic(folder) as draft:
        write_json(draft / METADATA, {"clearcone_format": FORMAT_VERSION, **metadata})
        definition = {"network_def": {"_target_": target, **options}, "stages": stages.model_dump()}
        write_json(draft / INFERENCE, definition | _MONAI_RUN)
        for name, content in {WEIGHTS: save(weights), **documents}.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
        if shading and shading not in shipped_bundles().values():
            shutil.copytree(shading.folder, draft / OWN_SHADING)
    return Bundle(folder)
