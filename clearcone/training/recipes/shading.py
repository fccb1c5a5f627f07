"""The shading network learns to undo a CBCT's slow errors, and nothing else."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.training.pairs import shifted
from clearcone.training.recipes.recipe import Losses, Recipe
from clearcone.training.recipes.terms import Twins, bone_sum_error, error_terms
from clearcone.translators.shading import correct

_ERROR_CELL_PX = 4  # finer error is noise, which a lower gain would be rewarded for hiding


class ShadingRecipe(Recipe):
    def result(self, network: nn.Module, source: Tensor) -> Tensor:
        return correct(source, network(source))[0].clamp(min=0)

    def losses(self, network: nn.Module, batch: Sequence[Tensor]) -> Losses:
        cbct, ct, trusted = batch
        result, terms = self._beside_twins(network, cbct, ct)
        return Losses(self._errors(result, cbct, ct, trusted) | terms)

    def _errors(self, result: Tensor, cbct: Tensor, ct: Tensor, trusted: Tensor) -> dict[str, Tensor]:
        objective = self.config.objective
        error, cbct, ct = map(in_cells, ((result - ct) * trusted * _measured(cbct, ct), cbct, ct))
        return error_terms(error, cbct, ct, objective) | {"bone_sum": objective.bone_sum * bone_sum_error(error, ct)}

    def _beside_twins(self, network: nn.Module, cbct: Tensor, anatomy: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The corrected slices, and the terms of their twins, whose inserts are placed by `anatomy`."""
        objective = self.config.objective
        twins = Twins.draw(cbct, anatomy, objective.twin_share, self.config.simulation.anatomy)
        down, across = torch.randint(-objective.twin_shift_px, objective.twin_shift_px + 1, (2,)).tolist()
        sources = torch.cat([cbct, shifted(cbct[: len(twins)] + twins.change, down, across).clamp(min=0)])
        corrected, gain = correct(sources, network(sources))
        result, twin_result = corrected.split([len(cbct), len(twins)])
        if not twins:
            return result, {}
        measured = _measured(cbct, anatomy)[: len(twins)]
        difference = shifted(twin_result - shifted(result[: len(twins)], down, across), -down, -across)
        unexpected = (difference - gain[: len(twins)].detach() * twins.change) * measured
        return result, {
            "inserts": objective.inserts * twins.contrast_error(difference, objective).mean(),
            "steadiness": objective.steadiness * unexpected.abs().sum() / measured.sum().clamp(min=1),
        }


def in_cells(images: Tensor) -> Tensor:
    return F.avg_pool2d(images, _ERROR_CELL_PX)


def _measured(cbct: Tensor, ct: Tensor) -> Tensor:
    """The pipeline leaves the rest as air, whatever the field says there."""
    return (cbct > 0) | (ct > 0)
