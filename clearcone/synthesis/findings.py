"""What can be said about a synthetic CT without a reference."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from clearcone.records.masks import Mask, box_around, window_px
from clearcone.records.registration import Registration
from clearcone.synthesis.stack import Hu, Stack, by_slices, mean
from clearcone.synthesis.translated_cbct import TranslatedCbct

_BAND_MM, _HALO_MM = (2.0, 8.0), 15.0
_LEAST_CONTRAST_HU, _LEAST_CONTRAST_SIGMAS, _LOST_BELOW_SHARE = 60.0, 6.0, 0.35
_SIGMAS_PER_MEDIAN_DEVIATION = 1.48
_SMALLEST_PLACE_MM3, _SMALLEST_METAL_MM3, _MOST_PLACES = 50.0, 2.0, 10
_MOST_SHIFT_HU, _MOST_NOISE_HU, _LEAST_SOFT_SHARE, _COARSEST_PIXEL_MM = 500.0, 300.0, 0.2, 2.5
_BODY_WIDTH_MM = (80.0, 520.0)


@dataclass(frozen=True)
class Finding:
    kind: str  # "cut", "ends", "unfamiliar", "metal", "removed" or "added"; with a CT, also others
    text: str
    position_mm: tuple[float, ...] | None = None  # LPS

    def __str__(self) -> str:
        return self.text + (
            f" At ({', '.join(f'{mm:.0f}' for mm in self.position_mm)}) mm." if self.position_mm else ""
        )


def find(cbct: TranslatedCbct, sct: Stack) -> list[Finding]:
    return [*coverage_findings(cbct), *value_findings(cbct, sct), *_changes(cbct, sct)]


def coverage_findings(cbct: TranslatedCbct) -> list[Finding]:
    coverage, findings = cbct.coverage, []
    if coverage.cut_share:
        text = (
            f"The field of view cuts the body along {coverage.cut_share:.0%} of its edge. "
            f"Tissue is missing beyond it, and a rim of up to {coverage.deepest_rim_mm:.0f} mm is unreliable."
        )
        findings.append(Finding("cut", text))
    if weak := len(cbct.translation.scan.occupied) - coverage.sound_slices.sum():
        findings.append(Finding("ends", f"Slices at the ends that are only partly exposed: {weak}."))
    return findings


def value_findings(cbct: TranslatedCbct, sct: Stack) -> list[Finding]:
    return [*_unfamiliar(cbct.measured, sct), *_metal(cbct, sct)]


def registration_findings(registration: Registration) -> list[Finding]:
    return [Finding("registration", note) for note in registration.notes]


def _unfamiliar(cbct: Stack, sct: Stack) -> list[Finding]:
    numbers = sct.full_slices()[::4]
    if not len(numbers):
        return [Finding("unfamiliar", "The scan shows no body.")]
    body, before, after = sct.body[numbers], cbct.hu[numbers], sct.hu[numbers]
    shift_hu, noise_hu = (
        float(np.median((after - before)[body])),
        _deviation((before - cbct.smoothed(before, 2.0))[body]),
    )
    width_mm = body.any(1).sum(1).max() * sct.pixel_mm[1]
    oddities = {
        f"its HU had to move by {shift_hu:+.0f}": abs(shift_hu) > _MOST_SHIFT_HU,
        f"its noise is {noise_hu:.0f} HU": noise_hu > _MOST_NOISE_HU,
        "it holds hardly any soft tissue": mean(np.abs(after[body]) < 200) < _LEAST_SOFT_SHARE,
        f"its pixels are {max(sct.pixel_mm):.1f} mm wide": max(sct.pixel_mm) > _COARSEST_PIXEL_MM,
        f"its body is {width_mm:.0f} mm wide": not _BODY_WIDTH_MM[0] < width_mm < _BODY_WIDTH_MM[1],
    }
    return [
        Finding("unfamiliar", f"The scan is unlike those the model knows: {why}.")
        for why, odd in oddities.items()
        if odd
    ]


def _metal(cbct: TranslatedCbct, sct: Stack) -> list[Finding]:
    scan, metal = cbct.translation.scan, np.zeros(sct.hu.shape, bool)
    for number in scan.occupied:
        if found := scan.metal_in(number):
            metal[number][scan.box].flat[found.measured.places.cpu().numpy()] = True
    places = _places(cbct, metal & sct.body & cbct.coverage.well_seen, cbct.measured.hu, _SMALLEST_METAL_MM3)
    return [
        Finding(
            "metal", f"Metal or a marker of {mm3:.0f} mm³ keeps the CBCT's values. Streaks may remain.", position_mm
        )
        for mm3, _, position_mm in places
    ]


def _changes(cbct: TranslatedCbct, sct: Stack) -> list[Finding]:
    """Spots that stand out from their surroundings in one image and not in the other."""
    trusted = sct.eroded(sct.body & cbct.coverage.well_seen, _BAND_MM[1] * 1.5)  # the skin's edge sharpens
    if not trusted.any():
        return []
    box = box_around(trusted, 24)

    def band(hu: Hu) -> Hu:
        return sct.smoothed(hu, _BAND_MM[0]) - sct.smoothed(hu, _BAND_MM[1])

    before, after = (by_slices(band, stack.hu[box]) for stack in (cbct.measured, sct))
    change, trusted = after - before, trusted[box]
    least_hu = max(_LEAST_CONTRAST_HU, _LEAST_CONTRAST_SIGMAS * _deviation(change[trusted]))
    trusted &= np.abs(change, out=change) > least_hu
    findings = []
    for kind, has, lacks in (("removed", before, after), ("added", after, before)):
        spots, contrast_hu = trusted.copy(), has[trusted]
        spots[trusted] = (np.abs(contrast_hu) > least_hu) & (
            lacks[trusted] * contrast_hu < _LOST_BELOW_SHARE * contrast_hu**2
        )
        for number in np.flatnonzero(spots.any((1, 2))):  # the band-pass draws a weaker halo around each spot
            strongest = ndimage.maximum_filter(change[number], window_px(_HALO_MM, sct.pixel_mm))
            spots[number] &= change[number] > strongest / 2
        for mm3, hu, position_mm in _places(cbct, spots, has, _SMALLEST_PLACE_MM3, [side.start for side in box]):
            findings.append(Finding(kind, f"The sCT {kind} a spot of {mm3:.0f} mm³ and {hu:+.0f} HU.", position_mm))
    return findings


def _places(
    cbct: TranslatedCbct, mask: Mask, values: Hu, smallest_mm3: float, corner: Sequence[int] = (0, 0, 0)
) -> list[tuple[float, float, tuple[float, ...]]]:
    """The volume, mean value and position of a mask's largest pieces. `corner` is its first voxel's axial index."""
    if not mask.any():
        return []
    whole = box_around(mask)
    mask, values, first = mask[whole], values[whole], np.add(corner, [side.start for side in whole])
    voxel_mm3 = cbct.view.slice_mm * float(np.prod(cbct.view.pixel_mm))
    pieces, _ = ndimage.label(mask)
    places = []
    for number, box in enumerate(ndimage.find_objects(pieces), 1):
        piece = pieces[box] == number
        if (mm3 := float(piece.sum() * voxel_mm3)) >= smallest_mm3:
            centre = first + np.argwhere(piece).mean(0) + [side.start for side in box]
            places.append((mm3, mean(values[box][piece]), cbct.view.position_mm(centre)))
    return sorted(places, reverse=True)[:_MOST_PLACES]


def _deviation(values: Hu) -> float:
    return _SIGMAS_PER_MEDIAN_DEVIATION * float(np.median(np.abs(values - np.median(values))))
