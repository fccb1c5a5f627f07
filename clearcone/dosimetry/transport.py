"""What the anatomy does to the kernel along a ray: how deep a point lies, and how far sideways its energy got."""

import torch
from torch import Tensor

_TRACE = 1e-3  # keeps 0 over 0 at 1, where a ray has met no matter yet
_FLIGHT_REACHES = 8.0  # in vacuum, what is on its way has left the ray after this many of its reaches in water


class Depth:
    """Water-equivalent depth, over one slab of planes after another."""

    def __init__(self, step_mm: Tensor) -> None:
        self._step_mm = step_mm  # from plane to plane, along each ray
        self._density, self._depth_mm = torch.zeros_like(step_mm)[None], torch.zeros_like(step_mm)

    def through(self, density: Tensor) -> tuple[Tensor, Tensor]:
        """The mm of water in the step to each plane, and in all steps so far."""
        water_mm = torch.cat([self._density, density[:-1]]).add_(density).mul_(self._step_mm / 2)
        depth_mm = water_mm.cumsum(0).add_(self._depth_mm)
        self._density, self._depth_mm = density[-1:], depth_mm[-1]
        return water_mm, depth_mm


class Stretch:
    """How many times wider than in water a term of the kernel is.

    The energy on its way along a ray is renewed by matter, over the term's reach, and lost sideways by distance. The
    ratio of lost to kept, over that ratio at the same depth in water, is the stretch. In a uniform medium it comes to
    one over the density, which is O'Connor's scaling. It grows across gas, and behind it the dose builds up again.
    """

    def __init__(self, step_mm: Tensor, reach_mm: float) -> None:
        self._renewal, self._loss = 1 / reach_mm, 1 / (_FLIGHT_REACHES * reach_mm)
        self._step_loss, self._kept = step_mm * self._loss, torch.zeros_like(step_mm)

    def through(self, water_mm: Tensor, depth_mm: Tensor) -> Tensor:
        renewed = water_mm * self._renewal
        turnover = renewed + self._step_loss
        kept, stays = renewed.div_(turnover), turnover.neg_().exp_()
        for plane, share in zip(kept.unbind(), stays.unbind(), strict=True):
            self._kept = plane.lerp_(self._kept, share)
        self._kept = self._kept.clone()
        rate = self._renewal + self._loss
        whole = (depth_mm * -self._renewal).exp_().neg_().add_(1 + 2 * _TRACE)
        in_water = (depth_mm * -rate).exp_().mul_(-self._renewal / rate).add_(self._renewal / rate + _TRACE)
        kept.add_(_TRACE)
        return (whole - kept).clamp_(min=_TRACE / 2).mul_(in_water).div_(kept.mul_(whole.sub_(in_water)))
