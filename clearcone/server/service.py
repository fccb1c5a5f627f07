"""What the routes and tasks share: the models on offer, the inference thread and the sessions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from monailabel.interfaces.datastore import Datastore

from clearcone.operations.tasks import TASKS
from clearcone.errors import NotFoundError
from clearcone.operations.translate import translate
from clearcone.server.assessments import Assessment, AssessmentParameters
from clearcone.server.parameters import Parameters
from clearcone.server.results import VolumeJob
from clearcone.server.session import Session
from clearcone.server.sessions import Sessions
from clearcone.server.transfer import read_contained
from clearcone.server.worker import Priority, Worker
from clearcone.translators.bundles import Bundle, bundles_in, shipped_bundles
from clearcone.units import AIR_HU, CANVAS_PX, WORKING_PIXEL_MM

DEFAULT_MODEL = "fgdm"


class Service:
    def __init__(self, own_models: Path, device: str, idle_seconds: float, datastore: Callable[[], Datastore]) -> None:
        self._datastore = datastore
        self.own_models, self.device = own_models, device
        self.sessions = Sessions(idle_seconds)
        self._worker = Worker()

    def bundles(self) -> dict[str, Bundle]:
        """Looked up on each call, so that a new model needs no restart. None can hide a shipped one."""
        return bundles_in(self.own_models) | shipped_bundles()

    def bundle(self, name: str) -> Bundle:
        bundles = self.bundles()
        if name not in bundles:
            raise NotFoundError(f"There is no model {name!r}. Choose from: {', '.join(bundles)}.")
        return bundles[name]

    def open(self, image: sitk.Image, identity: Mapping[str, str] | None = None) -> Session:
        return Session(image, identity or {}, self._worker, self.device)

    def open_study(self, name: str) -> Session:
        datastore = self._datastore()
        if name not in datastore.list_images():
            raise NotFoundError(f"There is no stored study or session {name!r}.")
        return self.open(read_contained(Path(datastore.get_image_uri(name))))

    def find(self, name: str) -> Session:
        return self.sessions.get(name) if name in self.sessions else self.open_study(name)

    def start(self, session: Session, task: str, given: Mapping[str, Any]) -> VolumeJob:
        """`task` is a model's name, or one of the physicist's tasks, which take their model as a parameter."""
        if task not in TASKS:
            return session.translate(self.bundle(task), self.parameters(self.bundle(task), given))
        own, rest = AssessmentParameters.split(given)
        bundle = self.bundle(str(given.get("model") or DEFAULT_MODEL))
        parameters = self.parameters(bundle, rest)
        ct, labels = (self.find(name).view.image if name else None for name in (own.ct, own.labels))
        assessment = Assessment(
            task=task, settings=parameters.settings, parameters=own, options=own.options(labels), ct=ct
        )
        return session.assess(bundle, parameters, assessment)

    def parameters(self, bundle: Bundle, given: Mapping[str, Any]) -> Parameters:
        """A request's parameters, checked, and with the style of the CT that they name."""
        parameters = Parameters.parse(given)
        if not (name := parameters.style_from):
            return parameters
        ct = self.find(name)
        return replace(parameters, settings=replace(parameters.settings, style="", style_code=ct.style_code(bundle)))

    def warm_up(self, load_models: Callable[[], object]) -> None:
        """Load the models and run the default one, all on the inference thread.

        Torch work on any other thread would leave a second pool of threads, which slows the first.
        """
        self._worker.submit(Priority.VOLUME, lambda _: load_models())
        water = sitk.Image(CANVAS_PX, CANVAS_PX, sitk.sitkInt16)
        water.SetSpacing([WORKING_PIXEL_MM] * 2)
        water[0, 0] = AIR_HU
        folder = self.bundle(DEFAULT_MODEL).folder
        self._worker.submit(Priority.VOLUME, lambda _: translate(water, folder, device=self.device)).future.result()
