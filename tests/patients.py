"""A drawn patient on a couch, in coarse voxels, and stand-ins for the day's CBCT."""

from functools import cache

import numpy as np
import SimpleITK as sitk
from helpers import image_like, voxels
from scipy import ndimage

from clearcone.records.body import body_mask
from clearcone.simulation.phantom import draw_torso

PIXEL_MM = 2.5
ROWS, COLUMNS = np.ogrid[:192, :192]
RADIUS_MM = np.hypot(ROWS - 95.5, COLUMNS - 95.5) * PIXEL_MM


def volume(hu, spacing_mm=(PIXEL_MM, PIXEL_MM, 4.0)):
    image = sitk.GetImageFromArray(hu.astype(np.int16))
    image.SetSpacing(spacing_mm)
    return image


@cache
def torso():
    hu = draw_torso(50, 4.0)[:, 0, ::2, ::2].numpy() * 1000 - 1000
    hu += (hu > -900) * 400 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=hu.shape), 2)  # landmarks
    return volume(hu)


def body_of(image):
    return body_mask(voxels(image), image.GetSpacing()[1::-1])


def depth_mm(body, pixel_mm):
    return np.array([ndimage.distance_transform_edt(section, pixel_mm) for section in body])


def skin_distance_mm(one, other, pixel_mm):
    """Where two bodies differ, how far each voxel lies from the one that lacks it."""
    return np.where(one, depth_mm(~other, pixel_mm), depth_mm(~one, pixel_mm) * other)


def stand_in(ct, *, stripped_mm=0, field_mm=np.inf):
    """With cupping and noise. It may have lost weight at the front and flanks, and have a field that cuts it."""
    hu, body = voxels(ct), body_of(ct)
    hu[body & (depth_mm(body, PIXEL_MM) <= stripped_mm) & (ROWS < 110)] = -1000
    hu = (hu + 1000) * (1 - 0.15 * np.exp(-((RADIUS_MM / 120) ** 2))) - 1000
    hu += np.random.default_rng(0).normal(0, 15, hu.shape)
    return image_like(np.where(field_mm / 2 > RADIUS_MM, hu, -1000).astype(np.int16), ct)
