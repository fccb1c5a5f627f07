"""A registration as a file that SimpleITK and 3D Slicer read."""

import json
import threading
from pathlib import Path

import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.files import utf8_name
from clearcone.records.registration import Registration

TRANSFORM_NAME, FIGURES_NAME = "transform.h5", "registration.json"
FIGURES_FORMAT = 1
_HDF5_LOCK = threading.Lock()  # that library is not safe for threads


def read_registration(path: Path) -> Registration:
    """A transform that still lies where it was written knows its scans, from the figures beside it."""
    figures_path = path.parent / FIGURES_NAME
    try:
        has_figures = path.name == TRANSFORM_NAME and figures_path.exists()
        figures = json.loads(figures_path.read_bytes()) if has_figures else {}
        with _HDF5_LOCK, utf8_name(path) as name:
            return Registration(sitk.ReadTransform(name), series_digests=figures.get("series_digests"))
    except RuntimeError as error:
        raise InputError(f"Cannot read a transform from {path}.", Code.DAMAGED_FILE) from error
    except ValueError as error:
        raise InputError(f"Cannot read {figures_path}, which belongs to the transform.", Code.DAMAGED_FILE) from error


def write_registration(registration: Registration, path: Path) -> None:
    with _HDF5_LOCK, utf8_name(path) as name:
        sitk.WriteTransform(registration.transform, name)
