"""Training on the studies folder as a MONAI Label task. MONAI Label runs it in a process of its own."""

import logging
import shutil
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, Generic, TypeVar

from monailabel.interfaces.datastore import Datastore
from monailabel.interfaces.tasks.train import TrainTask
from pydantic import Field

from clearcone.adaptation.archive import RESULTS_FOLDER
from clearcone.adaptation.runs import Runs
from clearcone.config import Checked, updated
from clearcone.errors import InputError
from clearcone.operations.adapt import DEFAULT_MINUTES, adapt, check_outputs_are_new, report_folder_of
from clearcone.operations.options import DEFAULT_MODEL
from clearcone.server.service import Service
from clearcone.server.tasks import TASKS
from clearcone.synthesis.model import load_model
from clearcone.training.config import TrainingConfig, load_config
from clearcone.training.loop import format_row
from clearcone.training.prepare import write_cache
from clearcone.training.run import train
from clearcone.training.sources import find_sources

_PRESETS = ("shading", "fgdm", "stylenet", "fgdm-paper")
_MONAI_LABEL_NAMES = ("client_id", "gpus", "local_rank", "model")

logger = logging.getLogger(__name__)


class _Request(Checked):
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    init: str  # empty starts from random weights
    minutes: float
    steps: int = 0


class _PresetRequest(_Request):
    shading: str = "shading"
    config: dict[str, Any] = Field(default={})


Request = TypeVar("Request", bound=_Request)


class TrainingTask(TrainTask, Generic[Request]):
    def __init__(self, service: Service, studies: Path, description: str, defaults: Request) -> None:
        """The name in `defaults` gets the first number that is free."""
        super().__init__(description)
        self._service, self._studies, self._defaults = service, studies, defaults

    def config(self) -> dict[str, Any]:
        taken = self._service.bundles()
        names = (f"{self._defaults.name}-{number}" for number in count(1))
        free = (
            name
            for name in names
            if name not in taken and not report_folder_of(self._service.own_models / name).exists()
        )
        return self._defaults.model_dump() | {"name": next(free)}

    def check(self, given: Mapping[str, Any]) -> Request:
        # The stock plug-in shows an empty `config` as an empty list of choices, and sends that back as text.
        changes = {
            key: value
            for key, value in given.items()
            if key not in _MONAI_LABEL_NAMES and (key, value) != ("config", "")
        }
        request = updated(self._defaults, self.config() | changes)
        if request.name in (*self._service.bundles(), *TASKS):
            raise InputError(f"There is a task {request.name!r} already. Choose another name.")
        if request.init:
            self._service.bundle(request.init)
        return request


class PresetTask(TrainingTask[_PresetRequest]):
    def __init__(self, service: Service, studies: Path, preset: str) -> None:
        description = f"Train a new {preset} model on the CT scans in the studies folder."
        super().__init__(service, studies, description, _PresetRequest(name=preset, init=preset, minutes=60))
        self._preset = preset

    def check(self, given: Mapping[str, Any]) -> _PresetRequest:
        request = super().check(given)
        self._service.bundle(request.shading)
        self._settings(request)
        return request

    def __call__(self, given: dict[str, Any], datastore: Datastore) -> dict[str, Any]:
        request, service = self.check(given), self._service
        config = self._settings(request)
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
            left_out = write_cache([source for source in sources if source.scan.path.parts[0] != RESULTS_FOLDER], cache)
        except InputError:
            raise InputError("The studies folder holds no CT to train on. `clearcone prepare` says why.") from None
        logger.info("Left out %d scans that are not usable CT", len(left_out))

    def _settings(self, request: _PresetRequest) -> TrainingConfig:
        limits = {"schedule": {"minutes": request.minutes, "steps": request.steps}}
        return updated(updated(load_config(self._preset), limits), request.config)


class AdaptationTask(TrainingTask[_Request]):
    def __init__(self, service: Service, studies: Path) -> None:
        description = "Adapt fgdm or stylenet to the scanner whose past patients are in the studies folder."
        super().__init__(
            service, studies, description, _Request(name="adapted", init=DEFAULT_MODEL, minutes=DEFAULT_MINUTES)
        )

    def check(self, given: Mapping[str, Any]) -> _Request:
        request = super().check(given)
        check_outputs_are_new(self._service.own_models / request.name)
        Runs.of(load_model(self._service.bundle(request.init).folder, "cpu"), request.minutes, request.steps)
        return request

    def __call__(self, given: dict[str, Any], datastore: Datastore) -> dict[str, Any]:
        """What is said here goes to the log, so it names no scan."""
        request, service = self.check(given), self._service
        result = adapt(
            self._studies,
            service.own_models / request.name,
            model=service.bundle(request.init).folder,
            minutes=request.minutes,
            steps=request.steps,
            device=service.device,
            announce=logger.info,
            report=lambda row: logger.info(format_row(row)),
        )
        assert result
        for line in (result.summary, *result.verdict):
            logger.info("%s", line)
        if not result.passed:
            raise InputError(f"The new model misses a limit, so it was not written. See {request.name}.report.")
        return {"model": request.name}


def training_tasks(service: Service, studies: Path) -> dict[str, TrainingTask[Any]]:
    presets = {preset: PresetTask(service, studies, preset) for preset in _PRESETS}
    return {**presets, "adapt": AdaptationTask(service, studies)}
