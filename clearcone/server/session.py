"""One uploaded volume, and the work that is done on it."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.progress import Progress
from clearcone.records.geometry import AxialView
from clearcone.records.scan import Scan
from clearcone.records.structures import label_layers
from clearcone.server.held import Held
from clearcone.server.parameters import Parameters
from clearcone.server.results import Reply, VolumeJob
from clearcone.server.tasks import AnchoredTranslation, Task
from clearcone.server.transfer import encode
from clearcone.server.worker import Job, Priority, Worker
from clearcone.synthesis.anchor import Anchor
from clearcone.synthesis.model import load_model
from clearcone.synthesis.style import style_code
from clearcone.synthesis.translated_cbct import TranslatedCbct
from clearcone.synthesis.translation import Translation
from clearcone.translators.bundles import Bundle

_KEPT_TRANSLATIONS = 4
_MOST_URGENT_SLICES = 8  # a request for more is no preview, and waits its turn


class Session(Held):
    WHAT = "scan"

    def __init__(self, scan: Scan, worker: Worker, device: str) -> None:
        super().__init__()
        self.scan, self.view = scan, AxialView(label_layers(scan.image)[0])  # a segmentation can have several
        self._translated: TranslatedCbct | None = None  # it keeps the last registration for later tasks
        self._worker, self._device = worker, device
        self._translations: LRUCache[object, Job[Translation]] = LRUCache(_KEPT_TRANSLATIONS)
        self._anchors: LRUCache[object, Job[tuple[Anchor | None, list[str]]]] = LRUCache(1)
        self._style_codes: dict[Bundle, tuple[float, ...]] = {}
        self._task_turn = threading.Lock()

    @property
    def memory_bytes(self) -> int:
        return int(self.view.voxels.nbytes)

    def describe(self) -> dict[str, Any]:
        image = self.view.image
        return {"size": image.GetSize(), "spacing_mm": image.GetSpacing(), "slice_axis": self.view.slice_axis}

    def prepare(self, bundle: Bundle, parameters: Parameters) -> Job[Translation]:
        """Start on the part that the sliders do not affect, unless it is there already."""
        shading, hu_offset = parameters.shading, parameters.hu_offset
        shading = bundle.stages().shading if shading is None else shading  # so that both spellings share the work
        key = (bundle, shading, hu_offset)
        with self._lock:
            if key not in self._translations or self._translations[key].state == "failed":
                self._translations[key] = self._worker.submit(
                    Priority.SHADING,
                    lambda progress: Translation(
                        self.scan,
                        load_model(bundle.folder, self._device),
                        shading=shading,
                        hu_offset=hu_offset,
                        interruptible=True,
                        progress=progress,
                    ),
                )
            return self._translations[key]

    def style_code(self, bundle: Bundle) -> tuple[float, ...]:
        """The style of this volume, if it is a CT."""
        if bundle not in self._style_codes:
            job = self._worker.submit(
                Priority.SHADING, lambda _: style_code(self.scan, load_model(bundle.folder, self._device))
            )
            self._style_codes[bundle] = job.future.result()
        return self._style_codes[bundle]

    def preview(
        self,
        bundle: Bundle,
        parameters: Parameters,
        indices: Sequence[int],
        anchoring: AnchoredTranslation | None = None,
    ) -> tuple[NDArray[np.int16], dict[str, Any]]:
        """The result at some indices along the slice axis, laid out as the upload is, and how the scan was read."""
        count = len(self.view.voxels)
        if not 0 < len(indices) <= count or not all(0 <= index < count for index in indices):
            raise InputError(f"slices must list up to {count} indices from 0 to {count - 1}.")
        translation = self.prepare(bundle, parameters).future.result()
        anchor, notes = self._anchor(translation, anchoring).future.result() if anchoring else (None, [])
        numbers, scale = self.view.axial_numbers(indices), translation.scan.scale
        job = self._worker.submit(
            Priority.PREVIEW if len(numbers) <= _MOST_URGENT_SLICES else Priority.VOLUME,
            lambda progress: translation.slices(numbers, parameters.settings, parameters.output, progress),
        )
        hu = anchor(job.future.result(), numbers).astype(np.int16) if anchor else job.future.result()
        return self.view.stored(hu), {"hu_offset": scale.hu_offset, "notes": [*scale.notes, *notes]}

    def _anchor(self, translation: Translation, anchoring: AnchoredTranslation) -> Job[tuple[Anchor | None, list[str]]]:
        key = (translation, anchoring.fit_key)
        with self._lock:
            if key not in self._anchors or self._anchors[key].state == "failed":
                self._anchors[key] = self._worker.run_beside(
                    lambda progress: anchoring.fit(self._translated_by(translation), progress), self._task_turn
                )
            return self._anchors[key]

    def translate(self, bundle: Bundle, parameters: Parameters) -> VolumeJob:
        shading = self.prepare(bundle, parameters)  # more urgent, so it is done before the work starts

        def work(progress: Progress) -> Reply:
            translation, suffix = shading.future.result(), parameters.result_extension
            sct = translation.volume(parameters.settings, parameters.output, progress)
            about = {
                "model": translation.model.name,
                **parameters.settings.model_dump(),
                "shading": translation.model.corrects_shading(parameters.shading),
                "notes": translation.scan.scale.notes,
            }
            return Reply(about, suffix, lambda: encode(sct, suffix))

        return VolumeJob(shading, self._worker.submit(Priority.VOLUME, work))

    def run(self, bundle: Bundle, parameters: Parameters, task: Task | AnchoredTranslation) -> VolumeJob:
        """A session's tasks take turns, as they share a registration. Other sessions' need not wait."""
        shading = self.prepare(bundle, parameters)

        def work(progress: Progress) -> Reply:
            return task.run(self._translated_by(shading.future.result()), progress)

        return VolumeJob(shading, self._worker.run_beside(work, self._task_turn))

    def _translated_by(self, translation: Translation) -> TranslatedCbct:
        if not self._translated or self._translated.translation is not translation:
            self._translated = TranslatedCbct(translation)
        return self._translated

    def close(self) -> None:
        with self._lock:
            for jobs in (self._translations, self._anchors):
                for job in jobs.values():
                    job.cancel()
                jobs.clear()
            super().close()
