"""What the training loop asks of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from clearcone.pipeline.device import mixed_precision, place
from clearcone.training.cache import SliceCache, Split
from clearcone.training.config import TrainingConfig
from clearcone.training.pairs import SIMULATION_BATCH, PairPool, on_model_grid, simulated_pairs
from clearcone.translators.bundles import Bundle
from clearcone.translators.shading import correct
from clearcone.units import HU_PER_DENSITY

_VALIDATION_SEED = 1
_BODY_DENSITY = 0.1


@dataclass(frozen=True)
class Losses:
    """The network lowers the sum of its weighted terms, and the critic lowers its own loss."""

    terms: dict[str, Tensor]
    critic: Tensor | None = None


class Recipe(ABC):
    def __init__(self, config: TrainingConfig, cache: SliceCache, device: torch.device, shading: Bundle | None) -> None:
        self.config, self.device = config, device
        self._cache = cache
        self._shading = place(shading.load_network(), device) if shading else None
        self._pool = PairPool(lambda count: self._make_pairs(cache.train, count), config.data)
        self._validation_pairs: list[Tensor] = []
        self.critic = self.make_critic()

    def make_critic(self) -> nn.Module | None:
        """The discriminator, if the objective has one."""
        return None

    @abstractmethod
    def losses(self, network: nn.Module, pairs: Tensor) -> Losses:
        """Runs under mixed precision."""

    @abstractmethod
    def result(self, network: nn.Module, source: Tensor) -> Tensor:
        """What a user would get at the default settings."""

    def draw_pairs(self) -> Tensor:
        count = self.config.schedule.batch
        return self._pool.draw(count) if self.config.data.simulate else self._make_pairs(self._cache.train, count)

    @torch.no_grad()
    def validate(self, network: nn.Module) -> dict[str, float]:
        """Mean absolute error in the body, on the same pairs from held-out patients each time."""
        if not self._cache.validation.slices:
            return {}
        totals = torch.zeros(3, device=self.device)
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(_VALIDATION_SEED)
            if not self._validation_pairs:
                batches = range(0, self.config.schedule.validation_slices, SIMULATION_BATCH)
                self._validation_pairs = [self._make_pairs(self._cache.validation, SIMULATION_BATCH) for _ in batches]
                torch.manual_seed(_VALIDATION_SEED)
            for pairs in self._validation_pairs:
                source, ct = pairs.chunk(2, 1)
                with mixed_precision(self.device):
                    result = self.result(network, source)
                body = ct > _BODY_DENSITY
                totals += torch.stack([(source - ct).abs()[body].sum(), (result - ct).abs()[body].sum(), body.sum()])
        before, after = (totals[:2] / totals[2] * HU_PER_DENSITY).tolist()
        return {"validation_input_mae_hu": before, "validation_mae_hu": after}

    @torch.no_grad()
    def _make_pairs(self, split: Split, count: int) -> Tensor:
        ct = split.draw(count, self.device)
        if not self.config.data.simulate:
            return on_model_grid(ct.repeat(1, 2, 1, 1), self.config.stages)
        pairs = simulated_pairs(ct, self.config.simulation)
        if self._shading:
            with mixed_precision(self.device):
                pairs[:, :1], _ = correct(pairs[:, :1], self._shading(pairs[:, :1]))
        return on_model_grid(pairs, self.config.stages)
