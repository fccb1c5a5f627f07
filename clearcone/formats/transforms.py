"""A registration as a file that SimpleITK and 3D Slicer read."""

from pathlib import Path

import SimpleITK as sitk

from clearcone.errors import Code, InputError
from clearcone.files import utf8_name
from clearcone.records.registration import Registration


def read_registration(path: Path) -> Registration:
    try:
        with utf8_name(path) as name:
            return Registration(sitk.ReadTransform(name))
    except RuntimeError as error:
        raise InputError(f"Cannot read a transform from {path}.", Code.DAMAGED_FILE) from error


def write_registration(registration: Registration, path: Path) -> None:
    with utf8_name(path) as name:
        sitk.WriteTransform(registration.transform, name)
