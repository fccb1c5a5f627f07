"""How much a result's noise looks like a CT's, by the noise power spectrum of flat soft tissue."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from clearcone.quality.commissioning.check import Check, ModelRun
from clearcone.quality.commissioning.whole_scan import is_soft
from clearcone.quality.measure import Measure
from clearcone.records.pictures import NoiseSpectra, Picture
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean

Spectrum = NDArray[np.float64]

BAND_EDGES_PER_MM = np.linspace(0.06, 0.36, 6)
_PATCH_MM = 25.0
_FLATTEST_SHARE = 0.2
_SLICES = 12


def flat_patches(stack: Stack, hu: Hu) -> NDArray[np.intp]:
    """Which of `_patches` lie in soft tissue and hold the least anatomy."""
    smooth = _patches(stack, stack.smoothed(hu, 3.0))
    soft = np.flatnonzero(is_soft(smooth).all((1, 2)))
    return soft[np.argsort(smooth[soft].std((1, 2)))][: int(np.ceil(_FLATTEST_SHARE * len(soft)))]


def noise_spectrum(stack: Stack, hu: Hu, chosen: NDArray[np.intp]) -> Spectrum:
    """The median power in each band, in HU² mm²."""
    patches = _patches(stack, hu)[chosen]
    rows, columns = patches.shape[1:]
    window = np.outer(np.hanning(rows), np.hanning(columns))
    power = np.abs(np.fft.fft2((patches - patches.mean((1, 2), keepdims=True)) * window)) ** 2
    power *= np.prod(stack.pixel_mm) / np.square(window).sum()
    frequency = np.hypot(np.fft.fftfreq(rows, stack.pixel_mm[0])[:, None], np.fft.fftfreq(columns, stack.pixel_mm[1]))
    band = np.digitize(frequency, BAND_EDGES_PER_MM)
    return np.array([np.median(power[:, band == index].mean(1)) for index in range(1, len(BAND_EDGES_PER_MM))])


def ct_spectrum(ct: Stack) -> Spectrum | None:
    hu = ct.hu[_some_slices(ct)]
    chosen = flat_patches(ct, hu) if _resolves_bands(ct) and len(hu) else ()
    return noise_spectrum(ct, hu, np.asarray(chosen)) if len(chosen) else None


def _resolves_bands(stack: Stack) -> bool:
    return bool(max(stack.pixel_mm) < 0.5 / BAND_EDGES_PER_MM[-1])


def _some_slices(stack: Stack) -> list[int]:
    full = stack.full_slices()
    return full[:: max(1, len(full) // _SLICES)].tolist()


def _patches(stack: Stack, hu: Hu) -> Hu:
    rows, columns = (round(_PATCH_MM / mm) for mm in stack.pixel_mm)
    windows = sliding_window_view(hu, (1, rows, columns))[:, :: rows // 2, :: columns // 2]
    return windows.reshape(-1, rows, columns)


class Texture(Check):
    def __init__(self, cbct: Stack, ct_spectra: Sequence[Spectrum], model: Model) -> None:
        self._cbct, self._run, self._numbers = cbct, ModelRun(cbct, model), _some_slices(cbct)
        self._chosen = np.empty(0, np.intp)
        if ct_spectra and self._numbers and _resolves_bands(cbct):
            self._ct = np.median(ct_spectra, axis=0)
            self._chosen = flat_patches(cbct, self._run.slices(Settings(), self._numbers))

    def measure(self, settings: Settings) -> list[Measure]:
        if not len(self._chosen):
            return []
        ratios_db = {
            name: 10 * np.log10(power.clip(min=1e-3) / self._ct) for name, power in self._spectra(settings).items()
        }
        result_db, cbct_db = (mean(np.abs(ratios_db[name])) for name in ("Result", "CBCT"))
        about = (
            f"{'smoother' if mean(ratios_db['Result']) < 0 else 'noisier'} than CT; the CBCT is {cbct_db:.1f} dB off"
        )
        return [Measure("Noise spectrum's distance from CT", result_db, "dB", worst_case=about)]

    def pictures(self, settings: Settings) -> list[Picture]:
        centres_per_mm = (BAND_EDGES_PER_MM[1:] + BAND_EDGES_PER_MM[:-1]) / 2
        return [NoiseSpectra(centres_per_mm, self._spectra(settings) | {"CT": self._ct})]

    def _spectra(self, settings: Settings) -> dict[str, Spectrum]:
        slices = {"CBCT": self._cbct.hu[self._numbers], "Result": self._run.slices(settings, self._numbers)}
        return {name: noise_spectrum(self._cbct, hu, self._chosen) for name, hu in slices.items()}
