"""What the training loop asks of a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from clearcone.compute.device import mixed_precision, place
from clearcone.errors import InputError
from clearcone.settings import DEFAULTS
from clearcone.simulation.anatomy import vary_anatomy
from clearcone.training.cache import TRAIN, VALIDATION, SliceCache, Split
from clearcone.training.config import TrainingConfig
from clearcone.training.pairs import (
    BODY_ATTENUATION,
    SIMULATION_BATCH,
    PairPool,
    augmented,
    on_model_grid,
    simulated_pairs,
    with_trust,
)
from clearcone.translators.bundles import Bundle
from clearcone.translators.shading import correct
from clearcone.translators.translator import Translator, keep_low_band
from clearcone.units import HU_PER_ATTENUATION

_VALIDATION_SEED = 1


@dataclass(frozen=True)
class Losses:
    """The network lowers the sum of its weighted terms, and the critic lowers its own loss."""

    terms: dict[str, Tensor]
    critic: Tensor | None = None
    notes: dict[str, Tensor] = field(default_factory=dict)  # only reported


class Recipe(ABC):
    def __init__(self, config: TrainingConfig, cache: SliceCache, device: torch.device, shading: Bundle | None) -> None:
        self.config, self.device = config, device
        self.cache = cache
        self._shading = place(shading.load_network(), device) if shading else None
        self._pool = PairPool(lambda count: self._make_pairs(cache.train, count), config.data, device)
        self._real_pool = PairPool(lambda count: self._real_pairs(cache.pairs[TRAIN], count), config.data, device)
        if config.data.real_share and not cache.pairs[TRAIN].slices:
            raise InputError("data.real_share needs a cache with pairs. Prepare a SynthRAD tree with --centres.")
        self._validation_pairs: list[Tensor] = []
        self.critic = self.make_critic()

    def make_critic(self) -> nn.Module | None:
        """The discriminator, if the objective has one."""
        return None

    @abstractmethod
    def losses(self, network: nn.Module, batch: Sequence[Tensor]) -> Losses:
        """Runs under mixed precision."""

    def network_options(self) -> dict[str, Any]:
        return self.config.network_options

    def adapt(self, network: nn.Module, *, is_trained: bool) -> None:  # noqa: B027
        """Ready the starting network for this recipe, such as by freezing a part."""

    def result(self, network: nn.Module, source: Tensor) -> Tensor:
        """What a user would get at the default settings."""
        assert isinstance(network, Translator)
        estimate: Tensor = network(source)
        return keep_low_band(source, estimate, DEFAULTS.steps) if self.config.stages.kept_low_band else estimate

    def draw_batch(self) -> tuple[Tensor, ...]:
        """The sources, their CTs, and where those can be trusted."""
        data, real = self.config.data, int(self.config.data.real_share * self.config.schedule.batch)
        count = self.config.schedule.batch - real
        is_pooled = data.simulate or data.vary_anatomy
        pairs = with_trust(self._pool.draw(count) if is_pooled else self._make_pairs(self.cache.train, count))
        if real:  # shuffled, as the first of a batch get the twins
            pairs = torch.cat([pairs, self._real_pool.draw(real)])[torch.randperm(count + real)]
        return augmented(pairs, data.crop_px).chunk(3, 1)

    @torch.no_grad()
    def validate(self, network: nn.Module) -> dict[str, float]:
        """Mean absolute error in the body, on the same pairs from held-out patients each time: real ones, if any."""
        is_real = self.cache.pairs[VALIDATION].slices > 0
        split = self.cache.pairs[VALIDATION] if is_real else self.cache.validation
        make = self._real_pairs if is_real else self._make_pairs
        if not split.slices:
            return {}
        totals = torch.zeros(3, device=self.device)
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
            torch.manual_seed(_VALIDATION_SEED)
            if not self._validation_pairs:
                batches = range(0, self.config.schedule.validation_slices, SIMULATION_BATCH)
                self._validation_pairs = [with_trust(make(split, SIMULATION_BATCH)) for _ in batches]
                torch.manual_seed(_VALIDATION_SEED)
            for pairs in self._validation_pairs:
                source, ct, trusted = pairs.chunk(3, 1)
                with mixed_precision(self.device):
                    result = self.result(network, source)
                body = ct * trusted > BODY_ATTENUATION
                totals += torch.stack([(source - ct).abs()[body].sum(), (result - ct).abs()[body].sum(), body.sum()])
        before, after = (totals[:2] / totals[2] * HU_PER_ATTENUATION).tolist()
        return {"validation_input_mae_hu": before, "validation_mae_hu": after}

    @torch.no_grad()
    def as_the_model_sees(self, pairs: Tensor) -> Tensor:
        """With the source's shading corrected, and on the model's grid."""
        if self._shading:
            with mixed_precision(self.device):
                pairs[:, :1], _ = correct(pairs[:, :1], self._shading(pairs[:, :1]))
        return on_model_grid(pairs, self.config.stages)

    def _real_pairs(self, split: Split, count: int) -> Tensor:
        return self.as_the_model_sees(split.draw_pairs(count, self.device))

    def _make_pairs(self, split: Split, count: int) -> Tensor:
        ct = split.draw(count, self.device)
        if self.config.data.simulate:
            return self.as_the_model_sees(simulated_pairs(ct, self.config.simulation))
        if self.config.data.vary_anatomy:
            ct = vary_anatomy(ct, self.config.simulation.anatomy)
        return on_model_grid(ct.repeat(1, 2, 1, 1), self.config.stages)
