"""Whether a series has arrived whole. DICOM does not say so, but much else does."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.formats.dicom.export_folder import ExportFolder
from clearcone.formats.dicom.frames import frame_count
from clearcone.formats.dicom.series import Series
from clearcone.formats.dicom.spacing import Spacing
from clearcone.formats.dicom.spatial_registration import slices_in
from clearcone.formats.dicom.structure_set import slices_of
from clearcone.records.header import Kind

_IN_ORDER_CORRELATION = 0.8  # twenty shuffled slices reach that once in 40,000 times


@dataclass(frozen=True)
class Wholeness:
    lack: str = ""  # a sentence, with `{}` for what the scan is called
    is_proven: bool = False  # by a list of its slices. Otherwise only time can tell

    def lacks_of(self, name: str) -> list[str]:
        return [self.lack.format(name)] if self.lack else []


def wholeness_of(series: Series, export: ExportFolder, *, is_unfinished: bool) -> Wholeness:
    """`is_unfinished` says that a sender is still at the series, or broke off in it."""
    own = set(series.image_uids)
    lists = [uids for uids in _slice_lists(export) if uids & own]
    if missing := set().union(*lists) - own:
        return Wholeness(_share(len(own), len(own) + len(missing)))
    if len(own) > 1 and own in lists:
        return Wholeness(is_proven=True)
    if len(own) == 1 and frame_count(series.files[0]) > 1:
        return Wholeness(is_proven=True)
    return Wholeness(_sign_of_more(series, is_unfinished))


def _slice_lists(export: ExportFolder) -> list[set[str]]:
    registered = [uids for one in export.of_modality("REG") for uids in slices_in(one)]
    drawn_on = [uids for one in export.of_modality("RTSTRUCT") for uids in slices_of(one.file)]
    return list(map(set, registered + drawn_on))


def _sign_of_more(series: Series, is_unfinished: bool) -> str:
    count, heights_mm = len(series.files), _heights_mm(series)
    if is_unfinished and (heights_mm is None or _came_in_order(series, heights_mm)):
        return (
            f"The transfer of the {{}} has not finished after {count} slices. If it broke off, send the series again."
        )
    if (stated := max(_numbers(series, "ImagesInAcquisition"), default=0)) > count:
        return _share(count, stated)
    if heights_mm is not None and _has_gaps(np.unique(heights_mm), series.header.kind):
        return f"The {{}} has gaps between the {count} slices that have come."
    if (first := min(_numbers(series, "InstanceNumber"), default=1)) > 1:
        return f"The {{}}'s slices before number {first} have not come."
    return "Only one slice of the {} has come." if count == 1 else ""


def _share(count: int, whole_count: int) -> str:
    return f"{count} of the {{}}'s {whole_count} slices {'has' if count == 1 else 'have'} come."


def _came_in_order(series: Series, heights_mm: NDArray[np.float64]) -> bool:
    """A shuffled series shows by its gaps that it is not whole. One that comes in order can end anywhere."""
    times = [Path(str(file.filename)).stat().st_mtime_ns for file in series.files]
    with np.errstate(all="ignore"):
        correlation = np.corrcoef(np.unique(times, return_inverse=True)[1], heights_mm)[0, 1] if len(times) > 2 else 1
    return not abs(correlation) < _IN_ORDER_CORRELATION


def _has_gaps(heights_mm: NDArray[np.float64], kind: Kind | None) -> bool:
    """A fan-beam CT may have thinner slices over the target."""
    try:
        return len(heights_mm) > 2 and bool(Spacing.of(heights_mm).unevenness) and kind is not Kind.CT
    except InputError:
        return True


def _heights_mm(series: Series) -> NDArray[np.float64] | None:
    """None where the files state no usable position, which the review will name."""
    with suppress(AttributeError, TypeError, ValueError):
        across, down = np.array(series.files[0].ImageOrientationPatient, float).reshape(2, 3)
        positions_mm = np.array([file.ImagePositionPatient for file in series.files], float)
        return (positions_mm @ np.cross(across, down)).round(2)
    return None


def _numbers(series: Series, keyword: str) -> list[int]:
    with suppress(TypeError, ValueError):
        return [int(file[keyword].value) for file in series.files if keyword in file]
    return []
