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
from clearcone.config import parsed, updated, write_json
from clearcone.errors import InputError
from clearcone.files import atomic
from clearcone.training.config import TrainingConfig

FORMAT_VERSION = 2
# Format 1 had no such settings. These values are what its runs did, where today's defaults differ.
_IMPLIED_BY_FORMAT_1 = {
    "objective": {"critic": "plain"},
    "simulation": {"scanner": {"shoulders_chance": 0.0, "airway_motion_chance": 0.0, "blotch_chance": 0.0}},
}
_DURATION = {"epochs", "steps", "minutes", "checkpoint_seconds"}
_CONFIG = "train.json"


@dataclass
class Record:
    step: int = 0
    seconds: float = 0.0
    processor_seconds: float = 0.0  # of one process and all its threads: a busy machine does not lengthen it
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
                self._by_rate(name, player),
                betas=schedule.adam_betas,
                weight_decay=schedule.weight_decay,
                fused=device.type == "cuda",
            )
            for name, player in players.items()
        }
        self._modules = nn.ModuleDict(players | {"average": self.average})

    def _by_rate(self, name: str, player: nn.Module) -> list[dict[str, Any]]:
        """What learns, in groups by their share of the schedule's learning rate."""
        usual = self.config.schedule.critic_rate_ratio if name == "critic" else 1.0
        groups = defaultdict(list)
        for place_name, parameter in player.named_parameters():
            if parameter.requires_grad:
                is_content = place_name.startswith("cbct.content.")
                groups[self.config.style.content_rate_ratio if is_content else usual].append(parameter)
        return [{"params": parameters, "rate_ratio": ratio} for ratio, parameters in groups.items()]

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
            saved["state"] = {index: groups[f"{player}/{index}"] for index in range(len(self.learning[player]))}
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
        if about["format"] == 1:
            about["config"] = updated(parsed(TrainingConfig, about["config"]), _IMPLIED_BY_FORMAT_1).model_dump()
        return about

    @classmethod
    def config_to_resume(cls, path: Path, asked: TrainingConfig) -> TrainingConfig:
        """The presets have changed since format 1, so such a run keeps all its own settings but its duration."""
        about = cls.about(path)
        if about["format"] > 1 or about["config"]["recipe"] != asked.recipe:
            return asked
        own = parsed(TrainingConfig, about["config"])
        return updated(own, {"schedule": asked.schedule.model_dump(include=_DURATION)})

    def _check(self, path: Path) -> dict[str, Any]:
        about = self.about(path)
        # The schedule may change, so that a run can be given more or less time.
        if updated(self.config, about["config"] | {"schedule": {}}) != self.config:
            config = path.with_name(_CONFIG)
            raise InputError(f"A run with other settings left a checkpoint here. Resume it with --config {config}.")
        return about
