"""Takes each reviewed fraction to the site's peer, and keeps trying until the peer has every file."""

import logging
import time
from collections.abc import Iterable
from pathlib import Path

from clearcone.config import read_json, write_json
from clearcone.formats.dicom.series import dicom_files
from clearcone.formats.node_settings import NodeSettings
from clearcone.node.disk import locked
from clearcone.node.sending import Unreachable, send_files
from clearcone.node.status import Status
from clearcone.node.store import Patient

_RECEIPT_NAME = "sent.json"  # in the fraction's folder, so that it goes when the fraction is renewed
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 2.0, 900.0

logger = logging.getLogger(__name__)


class Courier:
    def __init__(self, settings: NodeSettings) -> None:
        self._settings = settings
        self._pause_seconds, self._next_try_at = _FIRST_PAUSE_SECONDS, 0.0
        self._why_unreachable = ""

    def deliver(self, patients: Iterable[Patient]) -> bool:
        """Returns whether it tried. Fresh results go at once, and the others after a pause that doubles."""
        unsent = {patient: status for patient in patients if (status := Status.of(patient)).has_unsent_results}
        is_time = time.monotonic() >= self._next_try_at
        due = [patient for patient, status in unsent.items() if is_time or not status.why_unsent]
        if not (due and self._settings.results_to):
            return False
        self._why_unreachable = ""
        failed = [patient for patient in due if not self._has_delivered(patient)]
        if is_time:
            self._next_try_at = time.monotonic() + self._pause_seconds * bool(failed)
            longer = min(2 * self._pause_seconds, _LONGEST_PAUSE_SECONDS)
            self._pause_seconds = longer if failed else _FIRST_PAUSE_SECONDS
        return True

    def _has_delivered(self, patient: Patient) -> bool:
        with locked(patient.folder):
            if not (status := Status.of(patient)).has_unsent_results:
                return True  # the patient has just been removed
            folders = [patient.reviews / plan.folder / one.folder for plan in status.plans for one in plan.fractions]
            why = next(filter(None, [self._send(patient, folder) for folder in folders]), "")
            status.save(patient, has_unsent_results=bool(why), why_unsent=why)
        return not why

    def _send(self, patient: Patient, fraction: Path) -> str:
        """Returns why some of the fraction is still to be sent."""
        peer, receipt = self._settings.results_to, fraction / _RECEIPT_NAME
        assert peer
        sent: list[str] = read_json(receipt)["files"] if receipt.exists() else []
        if not (paths := sorted(path for path in (fraction / "dicom").glob("*") if path.name not in sent)):
            return ""
        if self._why_unreachable:
            return self._why_unreachable
        try:
            delivery = send_files([file for path in paths for file in dicom_files(path)], peer, self._settings)
        except Unreachable as error:
            logger.warning("%s The node will try again.", error)
            self._why_unreachable = str(error)
            return self._why_unreachable
        write_json(receipt, {"files": [*sent, *(path.name for path in delivery.stored)]})
        logger.info("Patient %s: %s took %d of %d files.", patient, peer, len(delivery.stored), len(paths))
        causes = " ".join(dict.fromkeys(delivery.refusals.values()))
        return causes and f"{peer} refused {len(delivery.refusals)} of {len(paths)} files. {causes}"
