"""Training on the studies folder as a MONAI Label task. MONAI Label runs it in a process of its own."""

import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monailabel.interfaces.datastore import Datastore
from monailabel.interfaces.tasks.train import TrainTask
from pydantic import Field

from clearcone.config import Checked, updated
from clearcone.errors import InputError
from clearcone.server.service import Service
from clearcone.server.tasks import TASKS
from clearcone.training.config import TrainingConfig, load_config
from clearcone.training.loop import format_row
from clearcone.training.prepare import write_cache
from clearcone.training.run import train
from clearcone.training.sources import find_sources

_MONAI_LABEL_NAMES = ("client_id", "gpus", "local_rank", "model")
_RESULTS_FOLDER = "labels"  # where MONAI Label stores what clients save

logger = logging.getLogger(__name__)


class _Request(Checked):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    init: str  # empty starts from random weights
    shading: str = "shading"
    minutes: float = 60.0
    steps: int = 0
    config: dict[str, Any]


class TrainingTask(TrainTask):
    def __init__(self, service: Service, preset: str, studies: Path) -> None:
        super().__init__(f"Train a new {preset} model on the CT scans in the studies folder.")
        self._service, self._preset, self._studies = service, preset, studies

    def config(self) -> dict[str, Any]:
        return self._defaults().model_dump()

    def check(self, given: Mapping[str, Any]) -> tuple[_Request, TrainingConfig]:
        request = updated(
            self._defaults(), {key: value for key, value in given.items() if key not in _MONAI_LABEL_NAMES}
        )
        if request.name in (*self._service.bundles(), *TASKS):
            raise InputError(f"There is a task {request.name!r} already. Choose another name.")
        for name in filter(None, (request.init, request.shading)):
            self._service.bundle(name)
        limits = {"schedule": {"minutes": request.minutes, "steps": request.steps}}
        return request, updated(updated(load_config(self._preset), limits), request.config)

    def __call__(self, given: dict[str, Any], datastore: Datastore) -> dict[str, Any]:
        request, config = self.check(given)
        service = self._service
        cache = service.own_models / ".slices"  # in one place, so that the next run clears what a stopped one left
        shutil.rmtree(cache, ignore_errors=True)
        try:
            self._prepare(cache, by_centre=config.recipe == "stylenet")
            train(
                config,
                cache,
                service.own_models / request.name,
                init=service.bundle(request.init).folder if request.init else None,
                shading=service.bundle(request.shading).folder,
                device=service.device,
                report=lambda row: logger.info(format_row(row)),
            )
        finally:
            shutil.rmtree(cache, ignore_errors=True)
        return {"model": request.name}

    def _prepare(self, cache: Path, *, by_centre: bool) -> None:
        """What is said here goes to the log, so it names no scan."""
        sources = find_sources(self._studies, "ct", by_centre=by_centre)
        try:
            left_out = write_cache(
                [source for source in sources if source.scan.path.parts[0] != _RESULTS_FOLDER], cache
            )
        except InputError:
            raise InputError("The studies folder holds no CT to train on. `clearcone prepare` says why.") from None
        logger.info("Left out %d scans that are not usable CT", len(left_out))

    def _defaults(self) -> _Request:
        taken = self._service.bundles()
        names = (f"{self._preset}-{number}" for number in range(1, len(taken) + 2))
        return _Request(name=next(name for name in names if name not in taken), init=self._preset, config={})
