"""FGDM learns from CT alone: the denoising diffusion GAN of eqs. 26 to 28, beside an L1 term."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.settings import DEFAULTS, describe_settings
from clearcone.simulation.draws import Draws
from clearcone.training.recipes.recipe import Losses, Recipe
from clearcone.training.recipes.terms import Twins, error_terms
from clearcone.translators.discriminator import PatchDiscriminator
from clearcone.translators.drafter import step_code
from clearcone.translators.fgdm.diffusion import LAST_STEP, low_pass, step_back, step_forward
from clearcone.translators.fgdm.sampler import FGDM
from clearcone.translators.translator import keep_low_band, low_band

_LAST_STEP_SHARE = 0.4  # it gives the result, and only there is texture visible under the noise
_LOW_BAND_ERROR_WEIGHT = 0.2
_INSERTS_UP_TO_STEP = 5


class FGDMRecipe(Recipe):
    def make_critic(self) -> nn.Module | None:
        return PatchDiscriminator(2) if self.config.objective.adversarial else None

    def losses(self, network: nn.Module, batch: Sequence[Tensor]) -> Losses:
        assert isinstance(network, FGDM)
        objective, (source, ct) = self.config.objective, batch
        eta, start, step = self._draw_settings(ct)
        # The pair s(t-1), s(t) comes from the CT's own chain. Only the guidance comes from the source.
        previous = low_pass(ct, step - 1, torch.randn_like(ct))
        noisy = step_forward(previous, step, torch.randn_like(ct))

        twins = Twins.draw(source, ct, objective.twin_share, self.config.simulation.anatomy)
        with_twins = torch.arange(len(ct) + len(twins), device=ct.device) % len(ct)
        sources = torch.cat([source, source[: len(twins)] + twins.change])
        estimates = network.guided_by(sources, eta[with_twins], start[with_twins])(noisy[with_twins], step[with_twins])
        estimate, twin_estimate = estimates.split([len(ct), len(twins)])

        error = estimate - ct
        if self.config.stages.kept_low_band:  # the result's low band is the source's, so errors there matter little
            error = error - (1 - _LOW_BAND_ERROR_WEIGHT) * low_band(error, start.clamp(min=DEFAULTS.steps))
        terms = error_terms(error, source, ct, objective)
        if twins:
            twin_eta, twin_start = eta[: len(twins)], start[: len(twins)]
            difference = keep_low_band(twins.change, twin_estimate - estimate[: len(twins)], twin_start)
            visible = (twin_eta <= objective.eta[1]) & (twin_start <= _INSERTS_UP_TO_STEP)
            terms["inserts"] = (
                objective.inserts
                * (twins.lost_contrast(difference, objective.enough_contrast) * visible.flatten()).mean()
            )
        if not self.critic:
            return Losses(terms)
        forged = step_back(noisy, estimate, step, torch.randn_like(ct))
        real_logit, forged_logit = (
            self.critic(torch.cat([one, noisy], 1), step_code(step)) for one in (previous, forged)
        )
        terms["adversarial"] = objective.adversarial * F.softplus(-forged_logit).mean()  # eq. 28
        return Losses(terms, critic=F.softplus(-real_logit).mean() + F.softplus(forged_logit).mean())  # eq. 27

    def _draw_settings(self, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """η, the first step T̃, and a step t on the way down from it."""
        objective, draw = self.config.objective, Draws(like)
        high_eta = draw.uniform((objective.eta[1], describe_settings()["eta"]["maximum"]))
        eta = torch.where(draw.chance(objective.high_eta_share), high_eta, draw.uniform(objective.eta))
        start = draw.uniform((1, LAST_STEP + 1)).floor()
        near_default = draw.chance(objective.default_settings_share)
        eta = torch.where(near_default, DEFAULTS.eta * draw.log_uniform((0.7, 1.4)), eta)
        start = torch.where(near_default, DEFAULTS.steps, start)
        step = torch.where(draw.chance(_LAST_STEP_SHARE), 1, (draw.uniform((0, 1)) * start).floor() + 1)
        return eta, start, step
