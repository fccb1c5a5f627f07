"""What the anatomy does to the kernel along a ray: how deep a point lies, and how far sideways its energy got."""

import torch
from torch import Tensor

from clearcone.dosimetry.cells import gaussians, tents

_TRACE = 1e-3  # keeps 0 over 0 at 1, where a ray has met no matter yet
_MOST_EXPONENT = 30.0  # exp is ten times slower where it underflows
_FLIGHT_REACHES = 5.0  # in vacuum, what is on its way has left the ray after this many of its reaches in water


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


class Surroundings:
    """Means over the rays around every few rays, and back from those to all."""

    def __init__(self, rays: Tensor, sigma: float, stride: int) -> None:
        """`rays` is anything with a value for each, and `sigma` counts them."""
        self._means, self._returns = [], []
        for count in rays.shape:
            kept = torch.arange(0, count + stride - 1, stride)
            shares = gaussians(torch.arange(count + 1) - 0.5, kept.clamp(max=count - 1), torch.tensor([sigma]))[0]
            self._means.append((shares / shares.sum(1, keepdim=True)).to(rays))
            self._returns.append(tents(torch.arange(count) / stride, len(kept)).to(rays))

    def mean(self, values: Tensor) -> Tensor:
        return self._means[0] @ values @ self._means[1].T

    def for_all(self, means: Tensor) -> Tensor:
        return self._returns[0] @ (means @ self._returns[1].T)


class Stretch:
    """How many times wider than in water a term of the kernel is.

    The energy on its way along a ray is renewed by matter, over the term's reach, and lost sideways by distance. The
    ratio of lost to kept, over that ratio at the same depth in water, is the stretch. In a uniform medium it comes to
    one over the density, which is O'Connor's scaling. It grows across gas, and behind it the dose builds up again.
    """

    def __init__(self, step_mm: Tensor, reach_mm: float) -> None:
        self._renewal, self._loss = 1 / reach_mm, 1 / (_FLIGHT_REACHES * reach_mm)
        self._step_loss = step_mm * self._loss
        self._kept = self._depth_mm = torch.zeros_like(step_mm)

    def through(self, water_mm: Tensor) -> Tensor:
        depth_mm, renewed = water_mm.cumsum(0).add_(self._depth_mm), water_mm * self._renewal
        self._depth_mm = depth_mm[-1]
        turnover = renewed + self._step_loss
        kept, stays = renewed.div_(turnover), turnover.neg_().exp_()
        for plane, share in zip(kept.unbind(), stays.unbind(), strict=True):
            self._kept = plane.lerp_(self._kept, share)
        self._kept = self._kept.clone()
        rate = self._renewal + self._loss
        depth_mm = depth_mm.clamp(max=_MOST_EXPONENT / rate)
        whole = (depth_mm * -self._renewal).exp_().neg_().add_(1 + 2 * _TRACE)
        in_water = (depth_mm * -rate).exp_().mul_(-self._renewal / rate).add_(self._renewal / rate + _TRACE)
        kept.add_(_TRACE)
        return (whole - kept).clamp_(min=_TRACE / 2).mul_(in_water).div_(kept.mul_(whole.sub_(in_water)))
