"""ClearCone as a MONAI Label app. `--conf` takes `device NAME`, `models FOLDER` and `site FILE`."""

import os
from pathlib import Path
from typing import Any

from monailabel.config import settings
from monailabel.interfaces.app import MONAILabelApp

from clearcone import __version__
from clearcone.compute.allocator import share_one_heap
from clearcone.formats.site import Site
from clearcone.scratch import clear_abandoned
from clearcone.server import routes, studies
from clearcone.server.archive import Archive
from clearcone.server.guard import Guard
from clearcone.server.infer_tasks import ClearConeTask
from clearcone.server.logs import keep_patients_out
from clearcone.server.service import Service
from clearcone.server.tasks import TASKS
from clearcone.server.training_task import TrainingTask, training_tasks


class ClearConeApp(MONAILabelApp):
    def __init__(self, app_dir: str, studies: str, conf: dict[str, str]) -> None:
        keep_patients_out()
        clear_abandoned()
        share_one_heap()
        own_models = Path(conf.get("models", Path(app_dir, "model"))).resolve()
        self.service = Service(
            own_models,
            conf.get("device", "auto"),
            Site.of(conf.get("site")),
            settings.MONAI_LABEL_SESSION_EXPIRY,
            self.datastore,
        )
        settings.MONAI_LABEL_SESSIONS = False  # its own would keep uploads on disk
        settings.MONAI_LABEL_DATASTORE_FILE_EXT = [*settings.MONAI_LABEL_DATASTORE_FILE_EXT, "*.mha"]
        description = "Turns a cone-beam CT into a synthetic CT, and checks whether the plan still fits the patient."
        super().__init__(app_dir, studies, conf, name="ClearCone", description=description, version=__version__)

    @property
    def trainers(self) -> dict[str, TrainingTask[Any]]:
        return self._trainers

    def init_remote_datastore(self) -> Archive:
        return Archive(self.studies)

    def init_infers(self) -> dict[str, ClearConeTask]:
        return {name: ClearConeTask(self.service, name) for name in (*self.service.bundles(), *TASKS)}

    def init_trainers(self) -> dict[str, TrainingTask[Any]]:
        if isinstance(self.datastore(), Archive):
            return {}  # training reads a folder
        return training_tasks(self.service, Path(self.studies))

    def init_strategies(self) -> dict[str, Any]:
        return {}

    def info(self) -> dict[str, Any]:
        self._infers = self.init_infers()
        return super().info()

    def cleanup_sessions(self) -> None:
        self.service.sessions.remove_expired()
        if isinstance(archive := self.datastore(), Archive):
            archive.forget_expired()

    def on_init_complete(self) -> None:
        """The web app has started by now and takes no middleware, but its stack and routes can be wrapped."""
        from monailabel.app import app  # the training process has no use for it

        super().on_init_complete()
        app.middleware_stack = Guard(
            app.middleware_stack,
            token=os.environ.get("CLEARCONE_TOKEN", ""),
            authenticates=settings.MONAI_LABEL_AUTH_ENABLE,
            origins=[str(origin).rstrip("/") for origin in settings.MONAI_LABEL_CORS_ORIGINS],
        )
        app.router.routes[:0] = [*routes.router.routes, *studies.router.routes, *studies.others.routes]
        self.service.warm_up(self.info)
