"""The process that reviews, sends results and writes the worklist. It learns of arrivals from the store alone."""

import logging
import os
import pickle
import sys
import threading
import time
from contextlib import suppress

from clearcone.errors import InputError
from clearcone.node.courier import Courier
from clearcone.node.disk import locked
from clearcone.node.log import start_log, where_it_arose
from clearcone.node.orders import UNUSABLE_OPTIONS_STATUS, Orders
from clearcone.node.reviewer import Reviewer
from clearcone.node.status import Pending, Status
from clearcone.node.store import NodeStore, Patient
from clearcone.node.worklist_keeper import WorklistKeeper
from clearcone.operations.options import model_and_settings

_NICENESS = 10  # receiving goes first
_POLL_SECONDS, _RECOVERY_SECONDS = 0.5, 10.0

logger = logging.getLogger("clearcone.node.worker")  # its `__name__` is `__main__`


class Worker:
    def __init__(self, orders: Orders) -> None:
        self._store = NodeStore(orders.store)
        self._reviewer = Reviewer(orders)
        self._courier = Courier(orders.site.node)

    def give_up_what_was_in_hand(self) -> None:
        """After a crash. Otherwise a patient who takes all memory would end every worker, and block all others."""
        for patient in self._store.patients():
            if Status.of(patient).is_being_reviewed:
                self._give_up(patient, "The review ended abruptly, as it does when memory runs out.")

    def take_a_step(self) -> bool:
        """Returns whether there was anything to do."""
        patients = self._store.patients()
        has_sent = self._courier.deliver(patients)
        if due := list(filter(self._reviewer.is_due, patients)):
            self._look_at(min(due, key=lambda patient: patient.changed_at))
        return has_sent or bool(due)

    def _look_at(self, patient: Patient) -> None:
        with locked(patient.folder):
            try:
                self._reviewer.look_at(patient)
            except Exception as error:  # one patient's odd files must not stop the others' reviews
                logger.error("Patient %s: %s", patient, where_it_arose(error))
                self._give_up(patient, f"ClearCone failed on them: {error!r:.200}.")

    def _give_up(self, patient: Patient, cause: str) -> None:
        why = f"{cause} The node tries again when more arrives, and when it is restarted."
        status = Status.of(patient)
        failure = Pending(caption="The latest files", acquired=None, why=why, has_failed=True)
        times = {"saw_changes_up_to": patient.changed_at, "looked_at": time.time(), "look_again_at": None}
        status.save(patient, pending=[failure], is_being_reviewed=False, **times)


def _end_with_the_node() -> None:
    """The node's end of the pipe closes however the node ends. Every write here is atomic, so none need finish."""
    sys.stdin.buffer.read()
    os._exit(0)


def main() -> None:
    orders: Orders = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_node, daemon=True).start()
    start_log()
    try:
        model_and_settings(orders.options)
    except InputError as error:
        print(error, flush=True)
        os._exit(UNUSABLE_OPTIONS_STATUS)
    worker = Worker(orders)
    if orders.follows_a_crash:
        worker.give_up_what_was_in_hand()
    keeper = WorklistKeeper(NodeStore(orders.store), orders.site.node.keep_free_gb)
    threading.Thread(target=keeper.run, daemon=True).start()
    while True:
        try:
            with suppress(FileNotFoundError):  # a patient has just been removed
                if worker.take_a_step():
                    continue
            time.sleep(_POLL_SECONDS)
        except (OSError, InputError) as error:
            logger.error("Cannot work in the store. Is its disk full? %s", where_it_arose(error))
            time.sleep(_RECOVERY_SECONDS)


if __name__ == "__main__":
    os.nice(_NICENESS)
    main()
