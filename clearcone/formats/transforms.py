"""A registration as a file that SimpleITK and 3D Slicer read."""

import threading
from pathlib import Path

import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.files import utf8_name
from clearcone.records.registration import Registration

_HDF5_LOCK = threading.Lock()  # that library is not safe for threads


def read_registration(path: Path) -> Registration:
    try:
        with _HDF5_LOCK, utf8_name(path) as name:
            return Registration(sitk.ReadTransform(name))
    except RuntimeError as error:
        raise InputError(f"Cannot read a transform from {path}.", Code.DAMAGED_FILE) from error


def write_registration(registration: Registration, path: Path) -> None:
    with _HDF5_LOCK, utf8_name(path) as name:
        sitk.WriteTransform(registration.transform, name)
