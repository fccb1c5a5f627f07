"""Reads a scan from NIfTI, NRRD, MetaImage or DICOM."""

from pathlib import Path

import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.files import utf8_name
from clearcone.formats.nifti import read_nifti
from clearcone.formats.suffixes import IMAGE_IO_BY_SUFFIX, image_suffix
from clearcone.records.contours import StructureSet
from clearcone.records.geometry import check_shape
from clearcone.records.header import Kind
from clearcone.records.scan import Scan
from clearcone.records.structures import segment_numbers


def read_volume(path: Path | str, series: str | None = None) -> sitk.Image:
    """The plain image of what `read_scan` reads."""
    return read_scan(path, series).as_image()


def read_scan(path: Path | str, series: str | None = None, *, role: Kind | None = None) -> Scan:
    """Read an image file, a DICOM file, or a folder that holds a DICOM series at any depth.

    `series` chooses among several DICOM series, by number or UID. `role` only words the request to choose.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.", Code.NOT_FOUND)
    suffix = image_suffix(path)
    if path.is_dir() or suffix is None:
        from clearcone.formats.dicom.reading import read_series
        from clearcone.formats.dicom.series import choose_series

        return read_series(choose_series(path, series, role))
    return Scan(_read_image_file(path, suffix))


def read_labels(path: Path | str) -> StructureSet | sitk.Image:
    """Read an RTSTRUCT, a label map or a .seg.nrrd."""
    if not image_suffix(path := Path(path)):
        from clearcone.formats.dicom.structure_set import is_structure_set, read_structure_set

        if is_structure_set(path):
            return read_structure_set(path)
    return read_scan(path).image


def _read_image_file(path: Path, suffix: str) -> sitk.Image:
    try:
        if suffix.startswith(".nii"):
            return read_nifti(path)
        with utf8_name(path) as name:
            reader = sitk.ImageFileReader()
            reader.SetImageIO(IMAGE_IO_BY_SUFFIX[suffix])
            reader.SetFileName(name)
            reader.ReadImageInformation()
            if segment_numbers(reader):  # its layers count as voxels, and not as colours
                check_shape(reader.GetSize(), layers=reader.GetNumberOfComponents())
            else:
                check_shape(reader.GetSize(), reader.GetNumberOfComponents())
            return reader.Execute()
    except RuntimeError as error:
        if "allocate" in str(error):
            raise MemoryError from error
        raise InputError(f"{path.name} is damaged, cut short, or not a {suffix} file.", Code.DAMAGED_FILE) from error
