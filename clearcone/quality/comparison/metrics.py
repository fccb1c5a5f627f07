"""Image figures inside a mask. MAE, PSNR, SSIM and MS-SSIM follow the SynthRAD challenge's definitions."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from clearcone.records.masks import Mask, box_around
from clearcone.synthesis.stack import Hu, mean
from clearcone.units import AIR_HU

RANGE_HU = (-1024, 3000)
TISSUES_HU = {
    "air": (-np.inf, -950),
    "lung": (-950, -200),
    "fat": (-200, -30),
    "soft tissue": (-30, 200),
    "bone": (200, np.inf),
}
FREQUENCY_EDGES_PER_MM = np.linspace(0, 0.4, 21)
_SPAN_HU = RANGE_HU[1] - RANGE_HU[0]
_WINDOW = 7
_LUMINANCE_FLOOR, _CONTRAST_FLOOR = (0.01 * _SPAN_HU) ** 2, (0.03 * _SPAN_HU) ** 2
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_SMALLEST_SIDE_FOR_SCALES = 97


def errors_hu(hu: Hu, reference: Hu, mask: Mask) -> dict[str, float]:
    error = hu[mask] - reference[mask]
    return {"mae_hu": mean(np.abs(error)), "mean_error_hu": mean(error)}


def psnr_db(hu: Hu, reference: Hu, mask: Mask) -> float:
    """At most 120 dB, so that equal images give a number."""
    squared = mean((hu[mask].clip(*RANGE_HU) - reference[mask].clip(*RANGE_HU)) ** 2)
    return float(-10 * np.log10(max(squared / _SPAN_HU**2, 1e-12)))


def ssim(hu: Hu, reference: Hu, mask: Mask) -> float:
    box = box_around(mask, _WINDOW // 2)
    hu, reference, mask = hu[box], reference[box], mask[box]
    luminance, one, other, covariance = _local_statistics(_masked(hu, mask), _masked(reference, mask), mask)
    return mean(luminance * (2 * covariance + _CONTRAST_FLOOR) / (one + other + _CONTRAST_FLOOR))


def ms_ssim(hu: Hu, reference: Hu, mask: Mask) -> float:
    """Unlike the usual one, SynthRAD's weights luminance at every scale, and weights before it averages."""
    missing = np.maximum(_SMALLEST_SIDE_FOR_SCALES - np.array(mask.shape), 0)
    margins = np.stack([missing // 2, missing - missing // 2], 1)
    first, second = _masked(hu, mask), _masked(reference, mask)
    if missing.any():
        first, second = (np.pad(image, margins, mode="edge") for image in (first, second))
        mask = np.pad(mask, margins, mode="edge")
    product = 1.0
    for weight in _SCALE_WEIGHTS:
        if not mask.any():
            break
        luminance, one, other, covariance = _local_statistics(first, second, mask)
        deviations = np.sqrt(one.clip(min=0) * other.clip(min=0))
        contrast = (2 * deviations + _CONTRAST_FLOOR) / (one + other + _CONTRAST_FLOOR)
        structure = (covariance + _CONTRAST_FLOOR / 2) / (deviations + _CONTRAST_FLOOR / 2)
        product *= min(mean((luminance * contrast * structure).clip(min=0) ** weight), 1)
        first, second, mask = _halved(first), _halved(second), mask[::2, ::2, ::2]
    return product


def frequency_error(hu: Hu, reference: Hu, mask: Mask, pixel_mm: tuple[float, float]) -> list[float]:
    """The FGDM paper's curve: the mean squared difference of the slices' Fourier amplitudes in each band, in HU²."""
    box = box_around(mask)
    amplitudes = [np.abs(fft.rfft2((image[box] - AIR_HU) * mask[box], norm="ortho")) for image in (hu, reference)]
    squared = ((amplitudes[0] - amplitudes[1]) ** 2).mean(0)
    rows, columns = mask[box].shape[1:]
    frequency = np.hypot(fft.fftfreq(rows, pixel_mm[0])[:, None], fft.rfftfreq(columns, pixel_mm[1]))
    totals, counts = (np.histogram(frequency, FREQUENCY_EDGES_PER_MM, weights=part)[0] for part in (squared, None))
    return (totals / np.maximum(counts, 1)).tolist()


def tissue_labels(reference: Hu, mask: Mask) -> NDArray[np.uint8]:
    """Each voxel's place among `TISSUES_HU`, counted from 1, and 0 outside the mask."""
    labels = np.zeros(mask.shape, np.uint8)
    labels[mask] = np.digitize(reference[mask], [low for low, _ in TISSUES_HU.values()])
    return labels


def _masked(hu: Hu, mask: Mask) -> Hu:
    masked = np.zeros(hu.shape, hu.dtype)
    masked[mask] = hu[mask].clip(*RANGE_HU) - RANGE_HU[0]
    return masked


def _halved(image: Hu) -> Hu:
    for axis in range(3):
        even, odd = (image[(slice(None),) * axis + (slice(start, None, 2),)] for start in (0, 1))
        image = even / 2
        image[(slice(None),) * axis + (slice(1, None),)] += (
            odd[(slice(None),) * axis + (slice(image.shape[axis] - 1),)] / 2
        )
    return image


def _local_statistics(first: Hu, second: Hu, mask: Mask) -> tuple[NDArray[np.float32], ...]:
    """The luminance term, both variances and the covariance, at the mask's voxels whose window lies in the image."""
    reach = _WINDOW // 2
    inner = np.zeros_like(mask)
    inner[(slice(reach, -reach),) * 3] = True
    scored = mask & inner if (mask & inner).any() else mask  # a scan thinner than the window has no others
    box = box_around(scored, reach)
    first, second = first[box], second[box]
    one, other, one_squared, other_squared, product = (
        ndimage.uniform_filter(image, _WINDOW)[scored[box]]
        for image in (first, second, first * first, second * second, first * second)
    )
    unbiased = _WINDOW**3 / (_WINDOW**3 - 1)
    luminance = (2 * one * other + _LUMINANCE_FLOOR) / (one**2 + other**2 + _LUMINANCE_FLOOR)
    spreads = (one_squared - one**2, other_squared - other**2, product - one * other)
    return luminance, *(unbiased * spread for spread in spreads)
