"""Named regions that were drawn on a scan. They may overlap, so they lie in one label map or several."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import SimpleITK as sitk

from clearcone.errors import InputError

MOST_STRUCTURES = 256
_SEGMENT_KEY = re.compile(r"Segment(\d+)_(ID|Name)")


class Structure(NamedTuple):
    name: str
    layer: int
    value: int


@dataclass(frozen=True, eq=False)
class Structures:
    layers: tuple[sitk.Image, ...]
    members: tuple[Structure, ...]

    @classmethod
    def of(cls, labels: Self | sitk.Image) -> Self:
        """From a plain label map, whose values are the names, or from a segmentation as 3D Slicer saves it."""
        if isinstance(labels, cls):
            return labels
        voxels, layers = sitk.GetArrayViewFromImage(labels), label_layers(labels)
        if voxels.min() < 0 or (voxels % 1).any() or (len(layers) > 1 and not segment_numbers(labels)):
            raise InputError("A label map holds one whole number from 0 up in each voxel, and this image does not.")
        members = tuple(_segments(labels, len(layers))) or tuple(
            Structure(f"{value:g}", 0, int(value)) for value in np.unique(voxels[voxels > 0])
        )
        if not members or not voxels.any():
            raise InputError("The label map is empty.")
        if len(members) > MOST_STRUCTURES:
            raise InputError(f"The label map has over {MOST_STRUCTURES} values. Is it a scan?")
        return cls(layers, members)

    def resampled(self, resample: Callable[[sitk.Image], sitk.Image]) -> Self:
        return replace(self, layers=tuple(map(resample, self.layers)))

    def as_segmentation(self) -> sitk.Image:
        """One image that 3D Slicer opens with its names, once it is saved as .seg.nrrd."""
        image = sitk.Compose(self.layers) if len(self.layers) > 1 else sitk.Image(self.layers[0])
        extent = " ".join(f"0 {side - 1}" for side in image.GetSize())
        for number, (name, layer, value) in enumerate(self.members):
            fields = {"ID": f"Segment_{number}", "Name": name, "Layer": layer, "LabelValue": value, "Extent": extent}
            for field, text in fields.items():
                image.SetMetaData(f"Segment{number}_{field}", str(text))
        return image


def segment_numbers(about: sitk.Image | sitk.ImageFileReader) -> list[int]:
    """Empty unless it is a segmentation."""
    return sorted({int(key[1]) for key in map(_SEGMENT_KEY.fullmatch, about.GetMetaDataKeys()) if key})


def label_layers(image: sitk.Image) -> tuple[sitk.Image, ...]:
    count = image.GetNumberOfComponentsPerPixel()
    return tuple(sitk.VectorIndexSelectionCast(image, layer) for layer in range(count)) if count > 1 else (image,)


def distinct(names: Iterable[str]) -> list[str]:
    """The second of a name becomes "name (2)"."""
    seen, result = Counter[str](), []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return result


def _segments(image: sitk.Image, layer_count: int) -> Iterator[Structure]:
    numbers = segment_numbers(image)
    stated = [
        {key.partition("_")[2]: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.startswith(prefix)}
        for prefix in (f"Segment{number}_" for number in numbers)
    ]
    names = distinct(fields.get("Name") or str(number) for number, fields in zip(numbers, stated, strict=True))
    for number, fields, name in zip(numbers, stated, names, strict=True):
        # Before release 4.11, Slicer gave each segment a layer of its own and stated neither number.
        layer, value = fields.get("Layer", str(min(number, layer_count - 1))), fields.get("LabelValue", "1")
        if not (layer.isdecimal() and value.isdecimal() and int(layer) < layer_count):
            raise InputError(f"Segment {number} of the segmentation states a layer or a value that it cannot have.")
        yield Structure(name, int(layer), int(value))
