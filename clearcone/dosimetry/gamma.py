"""The gamma index of Low et al. (Med Phys 25, 656, 1998), global and in three dimensions.

Between its voxels the evaluated dose is trilinear. From each of a few starts, Gauss-Newton steps find the nearest point
of that surface, so the search is continuous and takes as long for a voxel that fails as for one that passes.
"""

from itertools import product

import numpy as np
import SimpleITK as sitk
import torch
from torch import Tensor

from clearcone.compute.lanes import lane_count, lanes
from clearcone.errors import Code, InputError

_MOST_GAMMA = 2.0
_POINTS_AT_ONCE = 2**15
_STEPS = (1.0, 0.7, 0.4)  # ever shorter, as the surface has creases that a whole step would jump to and fro across
_SETTLED = 0.3  # so far inside the criterion, other starts could gain little
_DIRECTIONS = torch.tensor([one for one in product((-1.0, 0.0, 1.0), repeat=3) if sum(map(abs, one)) in (1, 3)])


def gamma(
    reference: sitk.Image,
    evaluated: sitk.Image,
    *,
    percent: float = 3,
    distance_mm: float = 2,
    cutoff_percent: float = 10,
) -> sitk.Image:
    """On the reference's grid, with NaN below the cut-off. Both percentages are of the reference's highest dose."""
    if not (percent > 0 and distance_mm > 0 and 0 <= cutoff_percent < 100):
        raise InputError("Gamma needs a positive percentage and distance, and a cut-off below 100%.", Code.BAD_SETTING)
    planned = sitk.GetArrayViewFromImage(reference)
    if not ((highest := float(planned.max())) > 0 and np.isfinite(sitk.GetArrayViewFromImage(evaluated).sum())):
        raise InputError("Gamma needs two doses that are numbers throughout, and a reference that is not all zero.")
    tolerance, counted = highest * percent / 100, np.nonzero(planned >= highest * cutoff_percent / 100)
    surface = _Surface(evaluated, tolerance, distance_mm)
    places = surface.places_of(reference, np.stack(counted[::-1]))
    levels = torch.tensor(planned[counted] / tolerance).float()
    parts = zip(places.split(_POINTS_AT_ONCE, 1), levels.split(_POINTS_AT_ONCE), strict=True)
    result = np.full(planned.shape, np.nan, np.float32)
    with lanes(lane_count(places.device)) as pool:
        squares = list(pool.map(lambda part: _nearest(surface, *part), parts))
    result[counted] = torch.cat(squares).sqrt().clamp(max=_MOST_GAMMA).numpy()
    image = sitk.GetImageFromArray(result)
    image.CopyInformation(reference)
    return image


def pass_percent(gammas: sitk.Image) -> float:
    values = sitk.GetArrayViewFromImage(gammas)
    return float(100 * (values <= 1).sum() / np.isfinite(values).sum())


class _Surface:
    """The evaluated dose in units of the criterion. Places are columns of X, Y and Z, along the image's own axes."""

    def __init__(self, image: sitk.Image, tolerance: float, distance_mm: float) -> None:
        self._image, self._distance_mm = image, distance_mm
        values = np.pad(sitk.GetArrayViewFromImage(image).astype(np.float32, copy=False), (0, 1), "edge")
        self._values = torch.from_numpy(values).ravel().div_(tolerance)
        self._strides = (1, values.shape[2], values.shape[2] * values.shape[1])
        self._voxel = torch.tensor(image.GetSpacing())[:, None] / distance_mm
        self._end = (torch.tensor(image.GetSize())[:, None] - 1) * self._voxel

    def places_of(self, grid: sitk.Image, indices: np.typing.NDArray[np.intp]) -> Tensor:
        own, other = (np.reshape(one.GetDirection(), (3, 3)) for one in (self._image, grid))
        start_mm = own.T @ np.subtract(grid.GetOrigin(), self._image.GetOrigin())
        return torch.tensor(
            (own.T @ (other * grid.GetSpacing()) @ indices + start_mm[:, None]) / self._distance_mm
        ).float()

    def inside(self, places: Tensor) -> Tensor:
        return torch.minimum(places.clamp(min=0), self._end)

    def at(self, places: Tensor) -> tuple[Tensor, Tensor]:
        """The dose and its gradient."""
        indices = places / self._voxel
        (x, y, z), cell = indices.frac(), indices.int()
        first = cell[0] + cell[1] * self._strides[1] + cell[2] * self._strides[2]
        offsets = [self._strides[2] * k + self._strides[1] * j + i for i, j, k in product((0, 1), repeat=3)]
        corners = torch.stack([self._values[offset:].index_select(0, first) for offset in offsets]).view(2, 2, 2, -1)
        along_x = corners[1] - corners[0]
        face = corners[0].addcmul_(along_x, x)
        along_x, along_y = along_x[0].lerp(along_x[1], y), face[1] - face[0]
        edge = face[0].addcmul_(along_y, y)
        slopes = [along_x[0].lerp(along_x[1], z), along_y[0].lerp(along_y[1], z), edge[1] - edge[0]]
        return edge[0].addcmul_(slopes[2], z), torch.stack(slopes).div_(self._voxel)


def _nearest(surface: _Surface, places: Tensor, levels: Tensor) -> Tensor:
    """The square of gamma."""
    best = _descended(surface, places, levels, places)
    again = (best > _SETTLED**2).nonzero()[:, 0]
    places, levels, found = places[:, again], levels[again], best[again]
    # The nearest point lies closer than the best so far. Look all round at most of that distance, and go on from there.
    radius = found.sqrt().clamp(max=_MOST_GAMMA) * 0.6
    start, lowest = places, torch.full_like(found, torch.inf)
    for direction in torch.nn.functional.normalize(_DIRECTIONS):
        trial = surface.inside(places + direction[:, None] * radius)
        squared, _, promised = _step(surface, places, levels, trial)
        found, start = torch.minimum(found, squared), torch.where(promised < lowest, trial, start)
        lowest = torch.minimum(lowest, promised)
    best[again] = torch.minimum(found, _descended(surface, places, levels, start))
    return best


def _descended(surface: _Surface, places: Tensor, levels: Tensor, start: Tensor) -> Tensor:
    best, trial = torch.full_like(levels, torch.inf), surface.inside(start)
    for share in (*_STEPS, 0.0):
        squared, goal, _ = _step(surface, places, levels, trial)
        best, trial = torch.minimum(best, squared), surface.inside(trial.lerp(goal, share))
    return best


def _step(surface: _Surface, places: Tensor, levels: Tensor, trial: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Gamma squared at the trial, and the nearest point of the tangent plane there, with its gamma squared."""
    (dose, gradient), offset = surface.at(trial), trial - places
    excess = dose.sub_(levels)
    at_place = excess - (gradient * offset).sum(0)
    pull = at_place / gradient.square().sum(0).add_(1)
    return offset.square_().sum(0).addcmul_(excess, excess), places - gradient.mul_(pull), at_place.mul_(pull)
