"""What a task sends back. Its files are read by name, so no path in the archive ever reaches the disk."""

from __future__ import annotations

import io
import tempfile
import weakref
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

import numpy as np
import pydicom
import SimpleITK as sitk
from numpy.typing import NDArray

from ClearConeLib.scene.grid import SWAP_LPS_RAS, Grid

Content = TypeVar("Content")
Volume = tuple[NDArray[Any], Grid]


class Archive:
    def __init__(self, figures: dict[str, Any], content: IO[bytes]) -> None:
        weakref.finalize(self, content.close)
        self.figures, self._files = figures, zipfile.ZipFile(content)

    def __contains__(self, name: str) -> bool:
        return name in self._files.namelist()

    def read(self, name: str) -> bytes:
        return self._files.read(name)

    def read_folder(self, name: str, prefix: str = "") -> Iterator[bytes]:
        members = sorted(one for one in self._files.namelist() if one.startswith(f"{name}/{prefix}"))
        return (self.read(member) for member in members if not member.endswith("/"))

    def volume(self, name: str) -> Volume:
        image = self._load(name, sitk.ReadImage)
        return sitk.GetArrayFromImage(image), Grid.of_image(image)

    def series(self, folder: str) -> Volume:
        """A CT series as the server writes one: in order, evenly spaced, and in HU."""
        files = [pydicom.dcmread(io.BytesIO(content)) for content in self.read_folder(folder, "CT")]
        first, to_lps = files[0], np.eye(4)
        across, down = np.reshape(np.array(first.ImageOrientationPatient, float), (2, 3))
        row_mm, column_mm = map(float, first.PixelSpacing)
        axes = [across * column_mm, down * row_mm, np.cross(across, down) * float(first.SliceThickness)]
        to_lps[:3] = np.column_stack([*axes, np.array(first.ImagePositionPatient, float)])
        voxels = np.array([np.frombuffer(file.PixelData, "<i2").reshape(file.Rows, file.Columns) for file in files])
        return voxels, Grid(voxels.shape, SWAP_LPS_RAS @ to_lps)

    def transform(self) -> sitk.Transform:
        """From a place in the CBCT to the same place in the CT as it was sent, in LPS."""
        return self._load("transform.h5", sitk.ReadTransform)

    def _load(self, name: str, reader: Callable[[str], Content]) -> Content:
        with tempfile.TemporaryDirectory(prefix="clearcone-") as folder:
            path = Path(folder, PurePosixPath(name).name)
            path.write_bytes(self.read(name))
            return reader(str(path))
