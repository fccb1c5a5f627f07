"""The shading network learns a real scanner without pairs, by StyleNet's adversarial loss (eqs. 1 to 3).

StyleNet keeps the low band of the corrected scan, so its own losses cannot reach a scanner's slow errors.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.errors import InputError
from clearcone.simulation.anatomy import resize_and_pose
from clearcone.training.pairs import augmented
from clearcone.training.recipes.recipe import Losses
from clearcone.training.recipes.shading import ShadingRecipe, in_cells
from clearcone.translators.discriminator import LevelCritic
from clearcone.translators.filters import blur, enclosed
from clearcone.units import TISSUE_FROM_ATTENUATION

_CRITIC_WIDTHS = (32, 48)  # it sees 9 cm at a time: with more, it would know the few patients by their shape
_NOISE_BLUR_CELLS = 0.7  # no field can take noise away, so the critic is not to judge by it
_GUESSED_ANATOMY_BLUR_PX = 2.0


class UnpairedShadingRecipe(ShadingRecipe):
    def make_critic(self) -> nn.Module:
        if not self.cache.cbct.slices:
            raise InputError("Learning without pairs needs CBCT in the cache. Prepare it with --centres.")
        return LevelCritic(1, _CRITIC_WIDTHS)

    def draw_batch(self) -> tuple[Tensor, ...]:
        """Simulated pairs, and then as many real CBCT slices, and unrelated CT slices within their fields."""
        count = self.config.schedule.batch
        cbct = augmented(self.cache.cbct.draw(count, self.device), 0)
        ct = resize_and_pose(self.cache.train.draw(count, self.device), self.config.simulation.anatomy)
        return *super().draw_batch(), cbct, ct * enclosed(cbct > 0)

    def losses(self, network: nn.Module, batch: Sequence[Tensor]) -> Losses:
        simulated, true_ct, trusted, cbct, ct = batch
        # The real slices come first, and so get the twins: those stand in for the cycle loss.
        anatomy = torch.cat([blur(cbct, _GUESSED_ANATOMY_BLUR_PX), true_ct])
        results, terms = self._beside_twins(network, torch.cat([cbct, simulated]), anatomy)
        translated, result = results.chunk(2)
        (real, in_ct), (forged, in_cbct) = self._judge(ct), self._judge(translated.clamp(min=0) * enclosed(cbct > 0))
        critic = (F.relu(1 - real) * in_ct).sum() + (F.relu(1 + forged) * in_cbct).sum()
        terms["adversarial"] = -self.config.objective.adversarial * (forged * in_cbct).sum()
        return Losses(self._errors(result, simulated, true_ct, trusted) | terms, critic)

    def _judge(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The critic's logits, and their weights. A patch counts by its tissue, so that the outline matters little."""
        assert self.critic
        cells = blur(in_cells(images), _NOISE_BLUR_CELLS)
        logits = self.critic(cells)
        tissue = F.adaptive_avg_pool2d((cells > TISSUE_FROM_ATTENUATION).float(), logits.shape[-2:]) ** 2
        return logits, tissue / tissue.sum().clamp(min=1)
