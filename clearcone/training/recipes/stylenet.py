"""MSDG-StyleNet learns from unpaired slices of several centres, by the paper's eq. 7."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.config import updated
from clearcone.errors import InputError
from clearcone.settings import DEFAULTS
from clearcone.simulation.anatomy import vary_anatomy
from clearcone.simulation.draws import Draws
from clearcone.simulation.scanner import cut_to_field
from clearcone.training.cache import SliceCache, Split
from clearcone.training.config import TrainingConfig
from clearcone.training.pairs import MakePairs, PairPool, augmented, on_model_grid, simulated_pairs
from clearcone.training.recipes.recipe import Losses, Recipe
from clearcone.training.recipes.terms import Twins, error_terms, noise_levels, without_low_band
from clearcone.translators.bundles import Bundle
from clearcone.translators.discriminator import LevelCritic, PatchDiscriminator, RectifiedCritic
from clearcone.translators.stylenet.generator import Content, Modality, StyleTranslator
from clearcone.translators.stylenet.parts import AnatomyEncoder
from clearcone.translators.texture import flat_tissue
from clearcone.translators.translator import keep_low_band
from clearcone.units import TISSUE_FROM_ATTENUATION

_MOST_REDRAWS = 200
_CODES_IN_MEAN = 20
_CRITICS: dict[str, Callable[[int], nn.Module]] = {
    "rectified": partial(RectifiedCritic, widths=(12, 24, 32, 48)),
    "level": LevelCritic,
    "plain": PatchDiscriminator,
}
_OWN_CODE_SHARE, _MODALITY_SHARE = 0.4, 0.1  # the rest of the translations aim at a centre's prototype


class _Side(NamedTuple):
    """One modality's half of a batch."""

    name: str
    parts: Modality
    images: Tensor
    content: Content
    codes: Tensor
    rows: Tensor  # of each image's centre among the prototypes

    @property
    def prototypes(self) -> Tensor:
        return self.parts.prototypes[self.rows]


class StyleNetRecipe(Recipe):
    def __init__(self, config: TrainingConfig, cache: SliceCache, device: torch.device, shading: Bundle | None) -> None:
        super().__init__(config, cache, device, shading)
        if not cache.ct_centres:
            raise InputError("StyleNet needs a folder of CT for each centre. Prepare them with --centres.")
        scanners = config.style.simulated_centres if config.data.simulate and config.style.simulated_sources else {}
        makers = {name: partial(self._simulated, changes) for name, changes in scanners.items()}
        makers |= {name: partial(self._scanned, split) for name, split in cache.cbct_centres.items()}
        if config.data.real_share:
            raise InputError("StyleNet learns from real scans without pairs. Set data.real_share=0.")
        if not makers:
            raise InputError("StyleNet needs CBCT in some centre's folder, or data.simulate=true.")
        self._cbct_sources: dict[str, MakePairs] = {
            name: PairPool(make, config.data, device).draw for name, make in makers.items()
        }
        self._ct_sources: dict[str, MakePairs] = {
            name: PairPool(partial(self._matched, split), config.data, device).draw
            if config.style.matched_anatomy
            else partial(self._clean, split)
            for name, split in cache.ct_centres.items()
        }
        weights = torch.stack([split.weights.sum() for split in cache.ct_centres.values()])
        self._ct_odds = weights if config.style.matched_anatomy else torch.ones_like(weights)

    def network_options(self) -> dict[str, Any]:
        centres = {"ct_centres": list(self._ct_sources), "cbct_centres": list(self._cbct_sources)}
        return super().network_options() | centres

    def make_critic(self) -> nn.Module:
        make = _CRITICS[self.config.objective.critic]
        return nn.ModuleDict({"cbct": make(1), "ct": make(1)})

    def adapt(self, network: nn.Module, *, is_trained: bool) -> None:
        assert isinstance(network, StyleTranslator)
        if self.config.style.paired and not isinstance(network.cbct.content, AnatomyEncoder):
            raise InputError(f"A {self.config.network} learns from unpaired slices alone. Set style.paired=0.")
        if self.config.style.frozen_content:
            if not is_trained:
                raise InputError("Give --init fgdm or --init stylenet, or set style.frozen_content=false.")
            network.cbct.content.requires_grad_(False)

    def losses(self, network: nn.Module, batch: Sequence[Tensor]) -> Losses:
        assert isinstance(network, StyleTranslator) and isinstance(self.critic, nn.ModuleDict)
        cbct, ct = _encode("cbct", network.cbct, *batch[:2]), _encode("ct", network.ct, *batch[2:4])
        style, terms, critic = self.config.style, [], []
        for source, target in ((cbct, ct), (ct, cbct)):
            translated = network.decoder(source.content, self._target_codes(target))
            real, forged = (self.critic[target.name](images) for images in (target.images, translated))
            critic.append(F.relu(1 - real).mean() + F.relu(1 + forged).mean())
            rebuilt = network.decoder(source.content, source.codes)
            terms.append(
                {
                    "adversarial": -style.adversarial * forged.mean(),  # eqs. 1 to 3, as hinge losses
                    "reconstruction": style.reconstruction * F.l1_loss(rebuilt, source.images),  # eq. 4
                }
            )
            if style.prototypes:
                terms[-1]["domain"] = style.domain * self._domain_loss(source)
            else:
                _follow_mean_codes(source)
            if style.texture:
                terms[-1]["texture"] = style.texture * F.mse_loss(_log_noise(translated), _log_noise(target.images))
            if style.cycle:  # eq. 5 as its text means it: there and back again
                again = target.parts.content(translated)
                returned = F.l1_loss(network.decoder(again, source.codes), source.images)
                terms[-1]["cycle"] = style.cycle * (F.l1_loss(again.code, source.content.code) + returned)
        unpaired = {name: terms[0][name] + terms[1][name] for name in terms[0]}
        return Losses(unpaired | (self._paired_terms(network, *batch[4:6]) if batch[4:] else {}), critic[0] + critic[1])

    def draw_batch(self) -> tuple[Tensor, ...]:
        """CBCT slices and their centres, then unrelated CT slices and theirs, then any simulated pairs."""
        batch = []
        for sources, odds in (
            (self._cbct_sources, torch.ones(len(self._cbct_sources))),
            (self._ct_sources, self._ct_odds),
        ):
            centres = torch.multinomial(odds, self.config.schedule.batch, True).sort().values
            batch += [self._with_enough_tissue(list(sources.values()), centres), centres.to(self.device)]
        return (*batch, *(super().draw_batch() if self.config.style.paired and self.config.data.simulate else ()))

    def _paired_terms(self, network: StyleTranslator, source: Tensor, ct: Tensor) -> dict[str, Tensor]:
        """Unpaired losses do not notice a faded lesion. The drafted anatomy of simulated scans is held to their CT."""
        objective, encoder = self.config.objective, network.cbct.content
        assert isinstance(encoder, AnatomyEncoder)
        twins = Twins.draw(source, ct, objective.twin_share, self.config.simulation.anatomy)
        sources = torch.cat([source, source[: len(twins)] + twins.change])
        draft, twin_draft = encoder.draft(sources).split([len(ct), len(twins)])
        terms = error_terms(without_low_band(draft - ct, DEFAULTS.steps), source, ct, objective)
        if twins:
            difference = keep_low_band(twins.change, twin_draft - draft[: len(twins)], DEFAULTS.steps)
            terms["inserts"] = objective.inserts * twins.contrast_error(difference, objective).mean()
        return {name: self.config.style.paired * term for name, term in terms.items()}

    def _target_codes(self, target: _Side) -> Tensor:
        """Training on single images' codes too is what makes the style of any given CT usable."""
        if not self.config.style.prototypes:
            return target.codes
        choice = Draws(target.images).uniform((0, 1)).flatten(1)
        prototypes = torch.where(choice > 1 - _MODALITY_SHARE, target.parts.prototypes[0], target.prototypes)
        return torch.where(choice < _OWN_CODE_SHARE, target.codes, prototypes)

    def _domain_loss(self, side: _Side) -> Tensor:
        """Eq. 6. The modality's prototype only follows the codes: pulling on them would merge the centres."""

        def distance(codes: Tensor, prototypes: Tensor) -> Tensor:
            turn = 1 - F.cosine_similarity(codes, prototypes)
            return F.mse_loss(codes, prototypes.expand_as(codes)) + self.config.style.cosine * turn.mean()

        return distance(side.codes, side.prototypes) + distance(side.codes.detach(), side.parts.prototypes[:1])

    def _with_enough_tissue(self, sources: Sequence[MakePairs], centres: Tensor, redraws: int = 0) -> Tensor:
        """A slice from each of the `centres`, which are in order."""
        counts, least = centres.bincount().tolist(), self.config.style.least_tissue_share
        pairs = torch.cat([draw(count) for draw, count in zip(sources, counts, strict=False) if count])
        images = augmented(pairs, self.config.data.crop_px)[:, :1].contiguous()
        if (lacking := ((images > TISSUE_FROM_ATTENUATION).float().mean((1, 2, 3)) < least).cpu()).any():
            if redraws == _MOST_REDRAWS:
                raise InputError(f"A centre has no slices with {least:.0%} tissue.")
            images[lacking] = self._with_enough_tissue(sources, centres[lacking], redraws + 1)
        return images

    def _clean(self, split: Split, count: int) -> Tensor:
        return on_model_grid(split.draw(count, self.device).repeat(1, 2, 1, 1), self.config.stages)

    def _matched(self, split: Split, count: int) -> Tensor:
        simulation = self.config.simulation
        ct = cut_to_field(vary_anatomy(split.draw(count, self.device), simulation.anatomy), simulation.scanner)
        return on_model_grid(ct.repeat(1, 2, 1, 1), self.config.stages)

    def _scanned(self, split: Split, count: int) -> Tensor:
        return self.as_the_model_sees(split.draw(count, self.device).repeat(1, 2, 1, 1))

    def _simulated(self, scanner_changes: dict[str, Any], count: int) -> Tensor:
        simulation = self.config.simulation
        scanner = updated(simulation.scanner, scanner_changes)
        ct = self.cache.train.draw(count, self.device)
        return self.as_the_model_sees(simulated_pairs(ct, simulation.model_copy(update={"scanner": scanner})))


def _encode(name: str, parts: Modality, images: Tensor, centres: Tensor) -> _Side:
    return _Side(name, parts, images, parts.content(images), parts.style(images), centres + 1)


@torch.no_grad()
def _follow_mean_codes(side: _Side) -> None:
    """Without learnt prototypes, a style is its centre's mean code. Free codes drift faster than a gradient follows."""
    for row, code in zip(side.rows.tolist(), side.codes, strict=True):
        for followed in (0, row):
            side.parts.prototypes[followed].lerp_(code, 1 / _CODES_IN_MEAN)


def _log_noise(images: Tensor) -> Tensor:
    return (noise_levels(images, flat_tissue(images)) + 2e-4).log()
