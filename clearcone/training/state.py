"""Everything that a run has learnt so far, and the checkpoint that holds it. Checkpoints are safetensors too."""

import copy
import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from clearcone.compute.device import place
from clearcone.config import updated, write_json
from clearcone.errors import InputError
from clearcone.files import atomic
from clearcone.training.config import TrainingConfig

FORMAT_VERSION = 1
_CONFIG = "train.json"


@dataclass
class Record:
    step: int = 0
    seconds: float = 0.0
    history: list[dict[str, float]] = field(default_factory=list)


class TrainingState:
    """`average` follows `network` slowly, and is what gets shipped."""

    def __init__(
        self, network: nn.Module, critic: nn.Module | None, config: TrainingConfig, device: torch.device
    ) -> None:
        self.config, self.record = config, Record()
        players = {"network": network} | ({"critic": critic} if critic else {})
        for player in players.values():
            place(player, device).train()
        self.network, self.average = network, copy.deepcopy(network).requires_grad_(False)
        schedule = config.schedule
        self.learning = {
            name: [parameter for parameter in player.parameters() if parameter.requires_grad]
            for name, player in players.items()
        }
        self.optimisers = {
            name: torch.optim.AdamW(
                parameters, betas=schedule.adam_betas, weight_decay=schedule.weight_decay, fused=device.type == "cuda"
            )
            for name, parameters in self.learning.items()
        }
        self._modules = nn.ModuleDict(players | {"average": self.average})

    def check_is_finite(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self._modules.parameters()):
            raise InputError(f"Training diverged by step {self.record.step}. Lower schedule.learning_rate.")

    def save(self, path: Path) -> None:
        self.check_is_finite()  # or the last good checkpoint would be lost
        tensors = {f"weights/{name}": tensor for name, tensor in self._modules.state_dict().items()}
        for player, optimiser in self.optimisers.items():
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"{player}/{index}/{name}": tensor for name, tensor in moments.items()}
        about = {"format": FORMAT_VERSION, "config": self.config.model_dump(), "record": asdict(self.record)}
        content = save(
            {name: tensor.contiguous().cpu() for name, tensor in tensors.items()}, {"about": json.dumps(about)}
        )
        with atomic(path) as draft:
            draft.write_bytes(content)
        write_json(path.with_name(_CONFIG), self.config.model_dump())  # resumes it even after the defaults have changed

    def restore(self, path: Path) -> None:
        about = self._check(path)
        groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in load_file(path).items():
            group, _, name = key.rpartition("/")
            groups[group][name] = tensor
        self._modules.load_state_dict(groups["weights"])
        for player, optimiser in self.optimisers.items():
            saved = optimiser.state_dict()
            saved["state"] = {index: groups[f"{player}/{index}"] for index in saved["param_groups"][0]["params"]}
            optimiser.load_state_dict(saved)
        self.record = Record(**about["record"])

    @staticmethod
    def about(path: Path) -> dict[str, Any]:
        """A checkpoint's format, config and record."""
        try:
            with safe_open(path, "pt") as file:
                about: dict[str, Any] = json.loads(file.metadata()["about"])
        except (SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"The checkpoint {path} is damaged. Delete it to start anew.") from error
        if about["format"] > FORMAT_VERSION:
            raise InputError(f"The checkpoint {path} has the newer format {about['format']}. Upgrade ClearCone.")
        return about

    def _check(self, path: Path) -> dict[str, Any]:
        about = self.about(path)
        # The schedule may change, so that a run can be given more or less time.
        if updated(self.config, about["config"] | {"schedule": {}}) != self.config:
            config = path.with_name(_CONFIG)
            raise InputError(f"A run with other settings left a checkpoint here. Resume it with --config {config}.")
        return about
