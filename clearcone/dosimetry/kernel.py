"""The pencil kernel of Nyholm et al. (Radiother Oncol 78, 347, 2006, and its corrigendum in 98, 286, 2011).

At a depth in water it is A exp(-a r) / r + B exp(-b r) / r, for electrons and for scattered photons. Each term is given
here as its dose in an endless field and as its width, 1 / a or 1 / b.
"""

import numpy as np
import torch
from torch import Tensor

# Each parameter is a polynomial in TPR20/10, with lengths in cm.
_COEFFICIENTS = {
    "A1": (0.0128018, -0.0577391, 0.1790839, -0.2467955, 0.1328192, -0.0194684),
    "A2": (16.7815028, -279.4672663, 839.0016549, -978.4915013, 470.5317337, -69.2485573),
    "A3": (-0.0889669, -0.2587584, 0.7069203, -0.3654033, 0.002976, -0.0003786),
    "A4": (0.0017089, -0.016915, 0.051465, -0.063953, 0.032449, -0.0049121),
    "A5": (0.1431447, -0.2134626, 0.5825546, -0.2969273, -0.0011436, 0.0002219),
    "B1": (-42.7607523, 264.342472, -633.4540368, 731.5311577, -402.5280374, 82.4936551),
    "B2": (0.2428359, -2.5029336, 7.6128101, -9.5273454, 4.824984, -0.7097852),
    "B3": (-0.091042, -0.2621605, 0.7157244, -0.3664126, 9.3e-05, -2.32e-05),
    "B4": (0.0017284, -0.0172146, 0.0522109, -0.0643946, 0.0322177, -0.0047015),
    "B5": (-30.4609625, 354.2866078, -1073.2952368, 1315.2670101, -656.3702845, 96.5983711),
    "a1": (-0.0065985, 0.0242136, -0.0647001, 0.0265272, 0.0072169, -0.0020479),
    "a2": (-26.3337419, 435.6865552, -1359.8342546, 1724.6602381, -972.7565415, 200.3468023),
    "b1": (-80.7027159, 668.1710175, -2173.2445309, 3494.239349, -2784.4670834, 881.227651),
    "b2": (3.4685991, -41.2468479, 124.9729952, -153.2610078, 76.5242757, -11.2624113),
    "b3": (-39.6550497, 277.7202038, -777.0749505, 1081.5724508, -747.1056558, 204.5432666),
    "b4": (0.6514859, -4.7179961, 13.6742202, -19.7521659, 14.1873606, -4.0478845),
    "b5": (0.4695047, -3.6644336, 10.0039321, -5.1195905, -0.0007387, 0.000236),
}
_MM_PER_CM = 10.0
_TABLE_ROWS, _ROWS_PER_ROOT_MM = 2**15, 1000.0  # by the square root of the depth, so that it is finest at the skin
_DEEPEST_FITTED_CM = 35.0  # below it the exponent's square term would make the dose rise again
_SKIN_SHARE, _SKIN_MM = 0.35, 0.7  # the fit gives 40% at the very surface at 6 MV, where about 15% is usual
_WIDTH_DEPTH_CM = 10.0  # the electrons' width hardly changes with depth


class Kernel:
    def __init__(self, tpr_20_10: float) -> None:
        self._of = {name: float(np.polyval(terms[::-1], tpr_20_10)) for name, terms in _COEFFICIENTS.items()}
        self.primary_width_mm = _MM_PER_CM / (self._of["a2"] + self._of["a1"] * _WIDTH_DEPTH_CM)
        self.build_up_mm = -_MM_PER_CM / self._of["A2"]
        depth_mm = ((torch.arange(_TABLE_ROWS) + 0.5) / _ROWS_PER_ROOT_MM) ** 2
        skin = 1 - (1 - _SKIN_SHARE) * torch.exp(-depth_mm / _SKIN_MM)
        self._primaries = {depth_mm.device: self._curve("A", depth_mm) * skin}

    def primary(self, depth_mm: Tensor, softening: Tensor | float = 1.0) -> Tensor:
        """From a table, as it is needed a hundred million times. `softening` scales the depth."""
        if depth_mm.device not in self._primaries:
            self._primaries[depth_mm.device] = self._primaries[torch.device("cpu")].to(depth_mm.device)
        table = self._primaries[depth_mm.device]
        places = (depth_mm * (softening * _ROWS_PER_ROOT_MM**2)).sqrt_().clamp_(max=len(table) - 1).int()
        return table.index_select(0, places.ravel()).view_as(depth_mm)

    def scatter(self, depth_mm: Tensor) -> Tensor:
        return self._curve("B", depth_mm)

    def scatter_width_mm(self, depth_mm: Tensor) -> Tensor:
        return _MM_PER_CM / self._curve("b", depth_mm.clamp(max=_DEEPEST_FITTED_CM * _MM_PER_CM))

    def _curve(self, letter: str, depth_mm: Tensor) -> Tensor:
        height, rise, fall, hardening, start = (self._of[f"{letter}{number}"] for number in range(1, 6))
        depth = depth_mm / _MM_PER_CM
        built_up = (depth * depth).add_(start**2).sqrt_().mul_(rise).exp_().mul_(-height).add_(height)
        return built_up.mul_(torch.exp_(depth.clamp(max=_DEEPEST_FITTED_CM).mul_(hardening).add_(fall).mul_(depth)))
