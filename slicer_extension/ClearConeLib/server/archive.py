"""What a task sends back. Its files are read by name, so no path in the archive ever reaches the disk."""

from __future__ import annotations

import io
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import SimpleITK as sitk
from numpy.typing import NDArray

from ClearConeLib.scene.grid import Grid

Content = TypeVar("Content")


class Archive:
    def __init__(self, figures: dict[str, Any], content: bytes) -> None:
        self.figures, self._files = figures, zipfile.ZipFile(io.BytesIO(content))

    def read(self, name: str) -> bytes:
        return self._files.read(name)

    def read_folder(self, name: str) -> Iterator[bytes]:
        members = sorted(self._files.namelist())
        return (self.read(member) for member in members if member.startswith(f"{name}/") and not member.endswith("/"))

    def volume(self, name: str) -> tuple[NDArray[Any], Grid]:
        image = self._load(name, sitk.ReadImage)
        return sitk.GetArrayFromImage(image), Grid.of_image(image)

    def transform(self) -> sitk.Transform:
        """From a place in the CBCT to the same place in the CT as it was sent, in LPS."""
        return self._load("transform.h5", sitk.ReadTransform)

    def _load(self, name: str, reader: Callable[[str], Content]) -> Content:
        with tempfile.TemporaryDirectory(prefix="clearcone-") as folder:
            path = Path(folder, name)
            path.write_bytes(self.read(name))
            return reader(str(path))
