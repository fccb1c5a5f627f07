"""Reads a scan from NIfTI, NRRD, MetaImage or DICOM."""

from pathlib import Path

import SimpleITK as sitk

from clearcone.errors import InputError
from clearcone.formats.suffixes import IMAGE_IO_BY_SUFFIX, check_shape, image_suffix
from clearcone.formats.nifti import read_nifti


def read_volume(path: Path | str, *, series: str | None = None) -> sitk.Image:
    """Read an image file, a DICOM file, or a folder that holds a DICOM series at any depth.

    `series` chooses among several DICOM series, by number or UID.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    suffix = image_suffix(path)
    if path.is_dir() or suffix is None:
        from clearcone.formats.dicom.reading import read_series
        from clearcone.formats.dicom.series import choose_series

        return read_series(choose_series(path, series))
    reader = sitk.ImageFileReader()
    reader.SetImageIO(IMAGE_IO_BY_SUFFIX[suffix])
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
        check_shape(reader.GetSize(), reader.GetNumberOfComponents())
        return read_nifti(path, reader) if suffix.startswith(".nii") else reader.Execute()
    except RuntimeError as error:
        if "allocate" in str(error):
            raise MemoryError from error
        raise InputError(f"{path.name} is damaged, cut short, or not a {suffix} file.") from error
