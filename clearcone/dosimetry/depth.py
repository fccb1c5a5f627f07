"""How much of an image lies on the way from a source to a point."""

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from clearcone.records.plan import Floats

_SAMPLES_AT_ONCE = 2**20


def path_mm(image: sitk.Image, source_mm: Floats, points_mm: Floats) -> Floats:
    """The image's integral along the line from the source to each point. Beyond the image, and NaN, count as 0."""
    points_mm = np.reshape(points_mm, (-1, 3))
    to_index = np.linalg.inv(np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[::-1]
    values = sitk.GetArrayViewFromImage(image)
    start, ways = to_index @ np.subtract(source_mm, image.GetOrigin()), (points_mm - source_mm) @ to_index.T
    walls = (np.array([[-0.5] * 3, np.array(values.shape) - 0.5]) - start)[:, None] / np.where(ways, ways, 1e-12)
    enters, leaves = walls.min(0).max(1).clip(0, 1), walls.max(0).min(1).clip(0, 1)
    inside = (leaves - enters).clip(min=0)
    count = int(np.ceil(1.5 * (np.abs(ways) * inside[:, None]).max(initial=1)))
    means, step = np.zeros(len(ways)), max(1, _SAMPLES_AT_ONCE // count)
    for some in (slice(first, first + step) for first in range(0, len(ways), step)):
        along = enters[some, None] + inside[some, None] * (np.arange(count) + 0.5) / count
        indices = start[:, None, None] + ways[some].T[..., None] * along
        means[some] = np.nansum(ndimage.map_coordinates(values, indices, float, order=1, mode="nearest"), 1) / count
    return means * inside * np.linalg.norm(points_mm - source_mm, axis=1)
