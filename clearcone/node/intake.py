"""Puts what arrives into the store."""

import os
import threading
from contextlib import AbstractContextManager
from pathlib import Path

import pydicom

from clearcone.formats.dicom.header import read_header
from clearcone.node.approval import Approval
from clearcone.node.disk import on_disk, sync
from clearcone.node.incoming import Cause, Incoming, Refused
from clearcone.node.refusals import Why, clear_refusal, mark_refusal
from clearcone.node.store import NodeStore, Patient, name_for
from clearcone.node.transfer import Transfer
from clearcone.reports.head import patient_facts


class Intake:
    def __init__(self, store: NodeStore, keep_free_gb: float) -> None:
        self._store, self._keep_free_gb = store, keep_free_gb
        self._open_marks: set[Path] = set()
        self._claiming, self._approving = threading.Lock(), threading.Lock()

    def begin(self) -> Transfer:
        return Transfer(self._open_marks)

    def keep(self, content: bytes, transfer: Transfer) -> None:
        """When it returns, the object is on the disk itself."""
        try:
            self._keep(Incoming.of(content), transfer)
        except OSError as error:
            transfer.lose_a_file()
            raise Refused(Cause.NO_ROOM) from error
        except Refused as refusal:
            if refusal.cause not in (Cause.OTHER_CONTENT, Cause.OTHER_PATIENT):
                transfer.lose_a_file()
            raise

    def _keep(self, incoming: Incoming, transfer: Transfer) -> None:
        patient, claim = self._store.patient(incoming.patient_id), self._store.uids / name_for(incoming.uid)
        if claim.exists() or not self._add(incoming, patient, claim, transfer):
            _check_is_a_copy(incoming, patient, known := claim.resolve())
            if incoming.has_approval:
                self._take_a_later_approval(incoming, patient, known)
            transfer.turn_to(patient, incoming.series_uid, adds_to_it=False)
            os.utime(patient.received)  # a sender that starts over is not quiet
        sync(patient.received)

    def _add(self, incoming: Incoming, patient: Patient, claim: Path, transfer: Transfer) -> bool:
        """False if another sender was quicker. A claim is a link, which says nothing once its file is gone."""
        patient.create()
        transfer.turn_to(patient, incoming.series_uid, adds_to_it=True)
        target = patient.received / f"{claim.name}.dcm"
        with self._draft_of(incoming) as draft, self._claiming:
            if claim.exists():
                return False
            claim.unlink(missing_ok=True)
            claim.symlink_to(Path("..", target.relative_to(self._store.folder)))
            draft.replace(target)
        clear_refusal(patient, claim.name, Why.KEPT_UNDER_ANOTHER_ID)
        return True

    def _take_a_later_approval(self, incoming: Incoming, patient: Patient, known: Path) -> None:
        """An earlier one is no fault of the sender's, as an old export can be sent again."""
        new = Approval.of(incoming.file)
        with self._approving:
            kept = Approval.of(pydicom.dcmread(known))
            if new > kept:
                with self._draft_of(incoming) as draft:
                    draft.replace(known)
                clear_refusal(patient, known.stem, Why.EARLIER_APPROVAL)
            elif new.step != kept.step:
                mark_refusal(patient, known.stem, Why.EARLIER_APPROVAL, incoming.file)

    def _draft_of(self, incoming: Incoming) -> AbstractContextManager[Path]:
        if self._store.free_gb - len(incoming.content) / 1e9 < self._keep_free_gb:
            raise Refused(Cause.NO_ROOM)
        return on_disk(incoming.content, self._store.scratch)


def _check_is_a_copy(incoming: Incoming, patient: Patient, known: Path) -> None:
    keeper = Patient(known.parents[1])
    if keeper.folder.name != patient.folder.name:
        patient.create()
        facts = patient_facts(read_header(incoming.file))
        mark_refusal(patient, known.stem, Why.KEPT_UNDER_ANOTHER_ID, incoming.file, keeper, facts)
        mark_refusal(keeper, known.stem, Why.SENT_UNDER_ANOTHER_ID, incoming.file, patient)
        raise Refused(Cause.OTHER_PATIENT)
    if not incoming.equals(known):
        mark_refusal(patient, known.stem, Why.OTHER_CONTENT, pydicom.dcmread(known, stop_before_pixels=True))
        raise Refused(Cause.OTHER_CONTENT)
