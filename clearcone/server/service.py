"""What the routes and tasks share: the models on offer, the inference thread and the sessions."""

from pathlib import Path

import SimpleITK as sitk

from clearcone.files import shipped_folder
from clearcone.pipeline.api import translate
from clearcone.server.sessions import NotFoundError, Session, Sessions
from clearcone.server.worker import Priority, Worker
from clearcone.translators.bundles import Bundle, bundles_in
from clearcone.units import AIR_HU, CANVAS_PX, WORKING_PIXEL_MM

DEFAULT_MODEL = "fgdm"


class Service:
    def __init__(self, own_models: Path, device: str, idle_seconds: float) -> None:
        self.own_models, self.device = own_models, device
        self.sessions = Sessions(idle_seconds)
        self._worker = Worker()

    def bundles(self) -> dict[str, Bundle]:
        """Looked up on each call, so that a new model needs no restart. None can hide a shipped one."""
        return bundles_in(self.own_models) | bundles_in(shipped_folder("models"))

    def bundle(self, name: str) -> Bundle:
        bundles = self.bundles()
        if name not in bundles:
            raise NotFoundError(f"There is no model {name!r}. Choose from: {', '.join(bundles)}.")
        return bundles[name]

    def open(self, image: sitk.Image) -> Session:
        return Session(image, self._worker, self.device)

    def warm_up(self) -> None:
        """Load the default model and run it once, on the thread that will serve it."""
        water = sitk.Image(CANVAS_PX, CANVAS_PX, sitk.sitkInt16)
        water.SetSpacing([WORKING_PIXEL_MM] * 2)
        water[0, 0] = AIR_HU
        self._worker.submit(
            Priority.VOLUME, lambda _: translate(water, DEFAULT_MODEL, device=self.device)
        ).future.result()
