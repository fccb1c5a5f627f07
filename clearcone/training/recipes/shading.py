"""The shading network learns to undo the simulator's slow errors, and nothing else."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clearcone.training.pairs import shifted
from clearcone.training.recipes.recipe import Losses, Recipe
from clearcone.training.recipes.terms import Twins, bone_sum_error, error_terms
from clearcone.translators.shading import correct

_TWIN_SHIFT_PX = 12
_ERROR_CELL_PX = 4  # finer error is noise, which a lower gain would be rewarded for hiding


class ShadingRecipe(Recipe):
    def result(self, network: nn.Module, source: Tensor) -> Tensor:
        return correct(source, network(source))[0].clamp(min=0)

    def losses(self, network: nn.Module, batch: Sequence[Tensor]) -> Losses:
        objective, anatomy = self.config.objective, self.config.simulation.anatomy
        cbct, ct = batch
        twins = Twins.draw(cbct, ct, objective.twin_share, anatomy)
        down, across = torch.randint(-_TWIN_SHIFT_PX, _TWIN_SHIFT_PX + 1, (2,)).tolist()
        sources = torch.cat([cbct, shifted(cbct[: len(twins)] + twins.change, down, across).clamp(min=0)])
        corrected, gain = correct(sources, network(sources))
        result, twin_result = corrected.split([len(cbct), len(twins)])
        measured = (cbct > 0) | (ct > 0)  # the pipeline leaves the rest as air, whatever the field says there
        error, cbct, ct = (F.avg_pool2d(image, _ERROR_CELL_PX) for image in ((result - ct) * measured, cbct, ct))
        terms = error_terms(error, cbct, ct, objective)
        terms["bone_sum"] = objective.bone_sum * bone_sum_error(error, ct)
        if twins:
            difference = shifted(twin_result - shifted(result[: len(twins)], down, across), -down, -across)
            unexpected = (difference - gain[: len(twins)].detach() * twins.change) * measured[: len(twins)]
            terms["inserts"] = objective.inserts * twins.contrast_error(difference, objective).mean()
            terms["steadiness"] = (
                objective.steadiness * unexpected.abs().sum() / measured[: len(twins)].sum().clamp(min=1)
            )
        return Losses(terms)
