"""Models and the physicist's tasks, as MONAI Label inference tasks."""

import tempfile
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask

from clearcone.errors import InputError
from clearcone.server.parameters import parameters_of, task_parameters
from clearcone.server.service import Service
from clearcone.server.tasks import TASKS
from clearcone.server.transfer import read_contained
from clearcone.synthesis.model import load_model


class ClearConeTask(InferTask):
    def __init__(self, service: Service, name: str) -> None:
        super().__init__(
            type="assessment" if name in TASKS else "translation", labels=None, dimension=3, description=""
        )
        self._service, self._name = service, name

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

    def __call__(self, request: dict[str, Any]) -> tuple[str, dict[str, Any]]:
        """MONAI Label's in-process way: from a path to a temporary file, which the caller deletes."""
        session = self._service.open(read_contained(Path(request["image"])))
        result = self._service.start(session, self._name, request | {"model": ""}).result()
        with tempfile.NamedTemporaryFile(suffix=result.suffix, delete=False) as file:
            file.write(result.content())
        return file.name, result.about

    def _describe(self) -> dict[str, Any]:
        if self._name in TASKS:
            description = str(TASKS[self._name].__doc__).partition("\n")[0]
            return {"description": description, "parameters": task_parameters(self._service.site)}
        bundle = self._service.bundle(self._name)
        model = load_model(bundle.folder, "cpu")  # only the inference thread touches the GPU
        description = bundle.metadata().get("description", "")
        return {"description": description, "parameters": parameters_of(model), "styles": model.styles}
