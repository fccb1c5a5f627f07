"""A model as a MONAI Label inference task."""

import tempfile
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from monailabel.interfaces.tasks.infer_v2 import InferTask

from clearcone.errors import InputError
from clearcone.pipeline.model import load_model
from clearcone.server.parameters import Parameters, parameters_of
from clearcone.server.service import Service
from clearcone.server.sessions import Session
from clearcone.server.transfer import encode, read_contained
from clearcone.translators.bundles import Bundle


class TranslationTask(InferTask):
    def __init__(self, service: Service, bundle: Bundle) -> None:
        super().__init__(type="translation", labels=None, dimension=3, description="")
        self._service, self._bundle = service, bundle

    def is_valid(self) -> bool:
        """A damaged or newer bundle is left out of `/info`. Asking for it by name gives the cause."""
        try:
            self._describe()
        except InputError:
            return False
        return True

    def config(self) -> dict[str, Any]:
        return {name: about["default"] for name, about in self._describe()["parameters"].items()}

    def info(self) -> dict[str, Any]:
        return super().info() | self._describe()

    def _describe(self) -> dict[str, Any]:
        model = load_model(self._bundle.folder, "cpu")  # only the inference thread touches the GPU
        description = self._bundle.metadata().get("description", "")
        return {"description": description, "parameters": parameters_of(model), "styles": model.styles}

    def run(self, session: Session, parameters: Parameters) -> tuple[sitk.Image, dict[str, Any]]:
        """The result, and what it was made with."""
        job = session.translate(self._bundle, parameters)
        image = job.volume.future.result()
        notes = job.shading.future.result().scan.scale.notes
        return image, {"model": self._bundle.folder.name, **parameters.settings.described(), "notes": notes}

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """MONAI Label's in-process way: from a path to a temporary file, which the caller deletes."""
        parameters = self._service.parameters(self._bundle, request)
        image, about = self.run(self._service.open(read_contained(Path(request["image"]))), parameters)
        with tempfile.NamedTemporaryFile(suffix=parameters.result_extension, delete=False) as file:
            file.write(encode(image, parameters.result_extension))
        return file.name, about
