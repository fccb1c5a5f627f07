"""Paints lesions, nodules, gas and markers into a real CBCT, and measures how much of each comes through."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from clearcone.compute.lanes import in_lanes
from clearcone.quality.commissioning.check import Check, ModelRun, Scene, came_through
from clearcone.quality.measure import Measure
from clearcone.records.masks import Mask, bounding_box
from clearcone.records.pictures import Picture, SliceRow
from clearcone.settings import Settings
from clearcone.synthesis.model import Model
from clearcone.synthesis.stack import Hu, Stack, mean
from clearcone.units import AIR_HU

WORST_KIND, HIGHEST_KIND = "contrast kept, worst kind", "contrast kept, highest kind"
SLABS = 6
_CLEARANCE_MM = 30.0
_CORE_SHARE = 0.7  # of the diameter: the rim is partial volume
_TISSUE_HU = {"soft": (-170, 200), "lung": (AIR_HU, -550)}
_LEAST_KEPT_PERCENT, _MOST_KEPT_PERCENT = 75.0, 115.0
_GAIN_REACH_MM = 20.0
_GAS_HU = -900
_SATURATED_HU = 900  # in soft tissue, only the edge of a cut field is so bright, and nothing shows there


@dataclass(frozen=True)
class InsertKind:
    family: str
    tissue: str
    diameter_mm: float
    contrast_hu: float

    def __str__(self) -> str:
        return f"{self.diameter_mm:g} mm, {self.contrast_hu:+g} HU"


KINDS = [
    *(InsertKind("Lesions", "soft", size, contrast) for size in (40, 20, 10) for contrast in (-100, -50, 50, 100)),
    *(InsertKind("Lung nodules", "lung", size, contrast) for size in (20, 10, 5) for contrast in (300, 800)),
    *(InsertKind("Gas pockets", "soft", size, _GAS_HU) for size in (20, 10, 5)),
    InsertKind("Markers", "soft", 2, 2000),
]


@dataclass(frozen=True)
class _Scene(Scene):
    """Inserts run through the slab, so no slice can help another."""

    cores: dict[InsertKind, Mask]
    gain: Hu  # by which this scanner's contrast is too low at each pixel, as far as the tissue's level tells

    def kept_percent(self, difference: Hu) -> dict[InsertKind, float]:
        put_in = self.painted.stack.hu[self.middle] - self.plain.stack.hu[self.middle]
        return {kind: 100 * mean(difference[core]) / mean(put_in[core]) for kind, core in self.cores.items()}


class KeptContrast(Check):
    def __init__(self, cbct: Stack, model: Model, kinds: Sequence[InsertKind] = KINDS, slabs: int = SLABS) -> None:
        random = np.random.default_rng(0)
        sites = in_lanes(lambda slab: _Site(*slab, model), cbct.slabs(slabs), model.runtime.device)
        self._scenes = [scene for site in sites for scene in _scenes(site, model, kinds, random)]

    def measure(self, settings: Settings) -> list[Measure]:
        kept: dict[InsertKind, list[float]] = defaultdict(list)
        beyond_gain: dict[InsertKind, list[float]] = defaultdict(list)
        for scene, difference in came_through(self._scenes, settings):
            for kind, percent in scene.kept_percent(difference).items():
                kept[kind].append(percent)
                beyond_gain[kind].append(percent / mean(scene.gain[scene.cores[kind]]))
        if not kept:
            return []
        measures = []
        for family in dict.fromkeys(kind.family for kind in KINDS if kind in kept):
            percent, kind_name = min(_means(kept, family))
            name = f"{family}: {WORST_KIND}"
            measures.append(Measure(name, percent, "%", at_least=_LEAST_KEPT_PERCENT, worst_case=kind_name))
            percent, kind_name = max(_means(beyond_gain, family))
            name = f"{family}: {HIGHEST_KIND}"
            about = f"{kind_name}, divided by the gain that its tissue needed"
            measures.append(Measure(name, percent, "%", at_most=_MOST_KEPT_PERCENT, worst_case=about))
        worst = min(kept, key=lambda kind: min(kept[kind]))
        where = f"{worst.family.lower()}, {worst}, of {sum(map(len, kept.values()))} inserts"
        return [
            *measures,
            Measure("Contrast kept, worst single insert", min(kept[worst]), "%", at_least=0, worst_case=where),
        ]

    def pictures(self, settings: Settings) -> list[Picture]:
        scene, difference = min(
            came_through(self._scenes, settings), key=lambda pair: min(pair[0].kept_percent(pair[1]).values())
        )
        stack, middle = scene.painted.stack, scene.middle
        box = bounding_box(stack.body[middle])
        slices = {"CBCT with inserts": stack.hu[middle][box], "Result": scene.painted.slice(settings, middle)[box]}
        changes = {"Put in": (stack.hu[middle] - scene.plain.stack.hu[middle])[box], "Came through": difference[box]}
        return [SliceRow("The slice with the worst kept insert", slices, changes)]


def _means(percents: dict[InsertKind, list[float]], family: str) -> list[tuple[float, str]]:
    return [(float(np.mean(values)), str(kind)) for kind, values in percents.items() if kind.family == family]


class _Site:
    """A slab before anything is painted into it."""

    def __init__(self, slab: Stack, middle: int, model: Model) -> None:
        self.plain, self.middle = ModelRun(slab, model), middle
        corrected = self.plain.slice(Settings(), middle)
        self.room_mm = _room_mm(slab, middle, corrected)
        self.gain = _gain(slab, slab.hu[middle], corrected, self.room_mm["soft"] > 0)


def _scenes(site: _Site, model: Model, kinds: Sequence[InsertKind], random: np.random.Generator) -> Iterator[_Scene]:
    """Every kind that fits in this slab, as many to a scene as keep clear of each other.

    Spare room gets kinds again. That costs no further run of the model, and steadies their means.
    """
    slab, middle, room_mm = site.plain.stack, site.middle, site.room_mm
    waiting = fitting = [kind for kind in kinds if room_mm[kind.tissue].max() > kind.diameter_mm / 2 + 1]
    while waiting:
        hu, cores = slab.hu.copy(), {}
        clear_mm = np.full(hu.shape[1:], np.inf)
        for kind in dict.fromkeys([*waiting, *fitting]):
            radius_mm = kind.diameter_mm / 2
            places = np.flatnonzero((room_mm[kind.tissue] > radius_mm + 1) & (clear_mm > radius_mm + _CLEARANCE_MM))
            if len(places):
                distance_mm = slab.distance_mm(*divmod(int(random.choice(places)), hu.shape[2]))
                cores[kind] = distance_mm <= _CORE_SHARE * radius_mm
                contrast_hu = (
                    _GAS_HU - mean(hu[middle][cores[kind]]) if kind.contrast_hu == _GAS_HU else kind.contrast_hu
                )
                cover = ((radius_mm - distance_mm) / min(slab.pixel_mm) + 0.5).clip(0, 1)
                box = bounding_box(cover > 0)
                hu[:, *box] += contrast_hu * cover[box]
                clear_mm = np.minimum(clear_mm, distance_mm - radius_mm)
        waiting = [kind for kind in waiting if kind not in cores]
        yield _Scene(site.plain, ModelRun(replace(slab, hu=hu.clip(min=AIR_HU)), model), middle, cores, site.gain)


def _gain(slab: Stack, measured: Hu, corrected: Hu, soft: Mask) -> Hu:
    """A scan whose tissue reads a fifth too low shows an insert a fifth too faint, and restoring that is no excess."""
    before, after = (slab.smoothed((hu - AIR_HU) * soft, _GAIN_REACH_MM) + 1 for hu in (measured, corrected))
    return (after / before).clip(min=1)


def _room_mm(slab: Stack, middle: int, corrected: Hu) -> dict[str, Hu]:
    """For each tissue, how far each pixel lies from anything else."""
    smooth = slab.smoothed(corrected, 2.0)
    body = slab.body[middle] & (slab.hu[middle] < _SATURATED_HU)
    return {
        tissue: ndimage.distance_transform_edt(body & (smooth >= low) & (smooth < high), slab.pixel_mm)
        for tissue, (low, high) in _TISSUE_HU.items()
    }
