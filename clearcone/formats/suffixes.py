"""The image files that are read and written."""

from pathlib import Path

IMAGE_IO_BY_SUFFIX = {
    ".nii.gz": "NiftiImageIO",
    ".nii": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".mha": "MetaImageIO",
    ".nhdr": "NrrdImageIO",
    ".mhd": "MetaImageIO",
}
SINGLE_FILE_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")


def image_suffix(path: Path | str) -> str | None:
    return next((suffix for suffix in IMAGE_IO_BY_SUFFIX if str(path).lower().endswith(suffix)), None)
