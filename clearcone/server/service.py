"""What the routes and tasks share: the models on offer, the inference thread and the sessions."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from monailabel.interfaces.datastore import Datastore

from clearcone.config import updated
from clearcone.errors import Code, InputError
from clearcone.formats.site import Site
from clearcone.operations.inputs import Labels
from clearcone.operations.options import DEFAULT_MODEL
from clearcone.operations.translate import translate
from clearcone.records.contours import StructureSet
from clearcone.records.scan import Scan
from clearcone.server.archive import Archive
from clearcone.server.held import HeldStructures
from clearcone.server.held_course import HeldCourse
from clearcone.server.parameters import AnyParameters, Parameters, ReviewParameters, TaskParameters, from_request
from clearcone.server.results import VolumeJob
from clearcone.server.session import Session
from clearcone.server.sessions import Sessions
from clearcone.server.tasks import TASKS, AnchoredTranslation, Task
from clearcone.server.transfer import read_contained
from clearcone.server.worker import Priority, Worker
from clearcone.translators.bundles import Bundle, bundles_in, shipped_bundles
from clearcone.units import AIR_HU, CANVAS_PX, WORKING_PIXEL_MM


class Service:
    def __init__(
        self, own_models: Path, device: str, site: Site, idle_seconds: float, datastore: Callable[[], Datastore]
    ) -> None:
        self._datastore = datastore
        self.own_models, self.device, self.site = own_models, device, site
        self.sessions = Sessions(idle_seconds)
        self._worker = Worker()

    def bundles(self) -> dict[str, Bundle]:
        """Looked up on each call, so that a new model needs no restart. None can hide a shipped one."""
        return bundles_in(self.own_models) | shipped_bundles()

    def bundle(self, name: str) -> Bundle:
        bundles = self.bundles()
        if name not in bundles:
            raise InputError(f"There is no model {name!r}. Choose from: {', '.join(bundles)}.", Code.NOT_FOUND)
        return bundles[name]

    def open(self, scan: Scan | StructureSet) -> Session:
        if isinstance(scan, StructureSet):
            raise InputError("This needs a scan, and the file is a structure set.")
        return Session(scan, self._worker, self.device)

    def open_course(self) -> HeldCourse:
        return HeldCourse(self._worker, self.device, self.site)

    def open_study(self, name: str) -> Session:
        return self.open(self._stored(name))

    def _stored(self, name: str, *, or_structures: bool = False) -> Scan | StructureSet:
        if isinstance(datastore := self._datastore(), Archive):
            return datastore.read(name, or_structures=or_structures)
        if name not in datastore.list_images():
            raise InputError(f"There is no stored study or session {name!r}.", Code.NOT_FOUND)
        return read_contained(Path(datastore.get_image_uri(name)))

    def find(self, name: str) -> Session:
        return self.sessions.get_as(Session, name) if name in self.sessions else self.open_study(name)

    def _scan(self, name: str) -> Scan:
        return self.find(name).scan

    def labels(self, name: str) -> Labels:
        if name not in self.sessions:
            stored = self._stored(name, or_structures=True)
            return stored if isinstance(stored, StructureSet) else stored.image
        held = self.sessions.get(name)
        return held.structures if isinstance(held, HeldStructures) else self.find(name).scan.image

    def start_review(self, course: HeldCourse, given: Mapping[str, Any]) -> VolumeJob:
        bundle = self.bundle(str(given.get("model") or DEFAULT_MODEL))
        return course.review(bundle, self.parameters(ReviewParameters, bundle, given))

    def start(self, session: Session, task: str, given: Mapping[str, Any]) -> VolumeJob:
        """`task` is a model's name, or one of the physicist's tasks, which take their model as a parameter."""
        if task not in TASKS and given.get("anchor"):
            parameters = self.parameters(TaskParameters, self.bundle(task), given)
            ct = self._scan(parameters.anchor)
            return session.run(self.bundle(task), parameters, AnchoredTranslation(parameters, lambda _: ct))
        if task not in TASKS:
            return session.translate(self.bundle(task), self.parameters(Parameters, self.bundle(task), given))
        bundle = self.bundle(str(given.get("model") or DEFAULT_MODEL))
        parameters = self.parameters(TaskParameters, bundle, given)
        work = Task.of(task, parameters, self.site, self._scan, self.labels)
        return session.run(bundle, parameters, work)

    def parameters(self, kind: type[AnyParameters], bundle: Bundle, given: Mapping[str, Any]) -> AnyParameters:
        """A request's parameters, checked, and with the style of the CT that they name."""
        parameters = from_request(kind, given)
        if not (name := parameters.style_from):
            return parameters
        return updated(parameters, {"style": "", "style_code": self.find(name).style_code(bundle)})

    def warm_up(self, load_models: Callable[[], object]) -> None:
        """Load the models and run the default one, all on the inference thread.

        Torch work on any other thread would leave a second pool of threads, which slows the first.
        """
        self._worker.submit(Priority.VOLUME, lambda _: load_models())
        water = sitk.Image(CANVAS_PX - 2, CANVAS_PX - 2, sitk.sitkInt16)
        water.SetSpacing([WORKING_PIXEL_MM] * 2)
        water = sitk.ConstantPad(water, (1, 1), (1, 1), AIR_HU)
        folder = self.bundle(DEFAULT_MODEL).folder
        self._worker.submit(Priority.VOLUME, lambda _: translate(water, folder, device=self.device)).future.result()
