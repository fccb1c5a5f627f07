"""Keeps the worklist up to date, also while a review runs."""

import logging
import time

from clearcone.node.log import where_it_arose
from clearcone.node.status import Status
from clearcone.node.store import NodeStore
from clearcone.node.turned_away import turned_away_from
from clearcone.node.worklist import write_worklist

_POLL_SECONDS, _RENEWAL_SECONDS, _RECOVERY_SECONDS = 1.0, 60.0, 10.0

logger = logging.getLogger(__name__)


class WorklistKeeper:
    def __init__(self, store: NodeStore, keep_free_gb: float) -> None:
        self._store, self._keep_free_gb = store, keep_free_gb
        self._listed: object = None

    def run(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS if self.renew() else _RECOVERY_SECONDS)

    def renew(self) -> bool:
        """Returns whether the page is up to date. Receiving and reviewing go on if it is not."""
        try:
            if (listed := self._what_it_shows()) != self._listed:
                write_worklist(self._store, self._keep_free_gb)
                self._listed = listed
        except FileNotFoundError:
            return False  # a patient has just been removed
        except Exception as error:
            logger.error("Cannot write the worklist. Is the disk full? %s", where_it_arose(error))
            return False
        return True

    def _what_it_shows(self) -> object:
        statuses = [(Status.of(one), one.changed_at) for one in self._store.patients()]
        patients = [(one, at == one.saw_changes_up_to, at > one.looked_at) for one, at in statuses]
        minute = time.time() // _RENEWAL_SECONDS
        return minute, patients, turned_away_from(self._store), self._store.stopped.exists()
