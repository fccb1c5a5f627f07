"""FGDM learns from CT alone: the denoising diffusion GAN of eqs. 26 to 28, beside an L1 term."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.errors import InputError
from clearcone.settings import DEFAULTS, describe_settings
from clearcone.simulation.draws import Draws
from clearcone.training.recipes.recipe import Losses, Recipe
from clearcone.training.recipes.terms import Twins, error_terms, texture_error, without_low_band
from clearcone.translators.discriminator import PatchDiscriminator, RectifiedCritic
from clearcone.translators.drafter import step_code
from clearcone.translators.fgdm.diffusion import PAPER_SCALE_PER_ATTENUATION, low_pass, step_back, step_forward
from clearcone.translators.fgdm.edges import high_pass, magnitude, sobel
from clearcone.translators.fgdm.networks import SelectiveFGDM
from clearcone.translators.fgdm.sampler import FGDM
from clearcone.translators.filters import blur
from clearcone.translators.texture import matter
from clearcone.translators.translator import keep_low_band
from clearcone.units import HU_PER_ATTENUATION

_LAST_STEP_SHARE = 0.4  # it gives the result, and only there is texture visible under the noise
_INSERTS_UP_TO_STEP = 5
_NOISY_GUIDE_SHARE, _GUIDE_GRAIN_PX = 0.6, (0.3, 1.2)
_EDGE_MISMATCH_GAIN = 8.0
_GRAIN_COST = 0.05  # beside the texture's error, so that grain goes only where a CT's is missed


class _Draw(NamedTuple):
    """For each slice: η, the first step T̃, a step t on the way down from it, and the CT at t - 1 and at t."""

    eta: Tensor
    start: Tensor
    step: Tensor
    previous: Tensor
    noisy: Tensor


class FGDMRecipe(Recipe):
    def make_critic(self) -> nn.Module | None:
        objective = self.config.objective
        if not objective.adversarial:
            return None
        if objective.critic == "level":
            raise InputError("That critic is StyleNet's. Set objective.critic=rectified.")
        return RectifiedCritic(4) if objective.critic == "rectified" else PatchDiscriminator(2)

    def draw_batch(self) -> tuple[Tensor, ...]:
        source, ct, trusted = super().draw_batch()
        if not max(bounds_hu := self.config.data.guide_noise_hu):
            return source, ct, trusted
        draw = Draws(source)
        noise = blur(torch.randn_like(source), draw.uniform(_GUIDE_GRAIN_PX))
        strength = draw.sometimes(_NOISY_GUIDE_SHARE, bounds_hu) / HU_PER_ATTENUATION
        return source + strength * matter(source) * noise / noise.std((2, 3), keepdim=True), ct, trusted

    def losses(self, network: nn.Module, batch: Sequence[Tensor]) -> Losses:
        assert isinstance(network, FGDM)
        objective, (source, ct, trusted) = self.config.objective, batch
        drawn = self._draw(ct)
        twins = Twins.draw(source, ct, objective.twin_share, self.config.simulation.anatomy)
        sources = torch.cat([source, source[: len(twins)] + twins.change])
        eta, start, step, _, noisy = (torch.cat([one, one[: len(twins)]]) for one in drawn)

        if isinstance(network, SelectiveFGDM):
            # The draft answers for the anatomy and the steps for the look, so no critic can move a structure.
            anatomy, twin_anatomy = network.drafter.draw(sources, eta, start).split([len(ct), len(twins)])
            estimate = network.refiner.for_draft(anatomy.detach(), source)(drawn.noisy, drawn.step)
        else:
            anatomy, twin_anatomy = network.guided_by(sources, eta, start)(noisy, step).split([len(ct), len(twins)])
            estimate = anatomy

        error = (anatomy - ct) * trusted
        if self.config.stages.kept_low_band:
            error = without_low_band(error, drawn.start.clamp(min=DEFAULTS.steps))
        terms = error_terms(error, source, ct, objective)
        if twins:
            terms["inserts"] = objective.inserts * self._insert_error(
                twins, twin_anatomy - anatomy[: len(twins)], drawn
            )
        if objective.texture:
            missed = texture_error(estimate, ct) * (drawn.step == 1).flatten()
            grain = (estimate - anatomy.detach()).abs()
            terms["texture"] = objective.texture * (missed.mean() + _GRAIN_COST * grain.mean())
        return self._with_critic(terms, source, estimate, drawn) if self.critic else Losses(terms)

    def _insert_error(self, twins: Twins, difference: Tensor, drawn: _Draw) -> Tensor:
        objective, eta, start = self.config.objective, drawn.eta[: len(twins)], drawn.start[: len(twins)]
        must_stay = (eta <= objective.inserts_up_to_eta) & (start <= _INSERTS_UP_TO_STEP)
        error = twins.contrast_error(keep_low_band(twins.change, difference, start), objective)
        return (error * must_stay.flatten()).mean()

    def _with_critic(self, terms: dict[str, Tensor], source: Tensor, estimate: Tensor, drawn: _Draw) -> Losses:
        forged = step_back(drawn.noisy, estimate, drawn.step, torch.randn_like(estimate))
        edges = magnitude(high_pass(source, drawn.eta))
        real_logit, forged_logit = (self._judge(previous, edges, drawn) for previous in (drawn.previous, forged))
        adversarial = self.config.objective.adversarial * F.softplus(-forged_logit).mean()  # eq. 28
        critic = F.softplus(-real_logit).mean() + F.softplus(forged_logit).mean()  # eq. 27
        accuracy = ((real_logit > 0).float().mean() + (forged_logit <= 0).float().mean()) / 2
        return Losses(terms | {"adversarial": adversarial}, critic, {"critic_accuracy": accuracy})

    def _judge(self, previous: Tensor, edges: Tensor, drawn: _Draw) -> Tensor:
        """The critic of eq. 28: on s(t-1), s(t), H_η and t."""
        assert self.critic
        shown = [previous, drawn.noisy]
        if isinstance(self.critic, RectifiedCritic):
            gradients = sobel(previous) / PAPER_SCALE_PER_ATTENUATION
            own_edges = (gradients.square().sum(1, keepdim=True) + 1e-6).sqrt()  # has a derivative in flat air too
            shown += [edges, torch.tanh(_EDGE_MISMATCH_GAIN * (own_edges - edges))]
        logits: Tensor = self.critic(torch.cat(shown, 1), step_code(drawn.step))
        return logits

    def _draw(self, ct: Tensor) -> _Draw:
        objective, draw = self.config.objective, Draws(ct)
        high_eta = draw.log_uniform((objective.eta[1], describe_settings()["eta"]["maximum"]))
        eta = torch.where(draw.chance(objective.high_eta_share), high_eta, draw.uniform(objective.eta))
        start = draw.uniform((objective.steps[0], objective.steps[1] + 1)).floor()
        near_default = draw.chance(objective.default_settings_share)
        eta = torch.where(near_default, DEFAULTS.eta * draw.log_uniform((0.7, 1.2)), eta)
        start = torch.where(near_default, DEFAULTS.steps, start)
        step = torch.where(draw.chance(_LAST_STEP_SHARE), 1, (draw.uniform((0, 1)) * start).floor() + 1)
        # The pair s(t-1), s(t) comes from the CT's own chain. Only the guidance comes from the source.
        previous = low_pass(ct, step - 1, torch.randn_like(ct))
        return _Draw(eta, start, step, previous, step_forward(previous, step, torch.randn_like(ct)))
