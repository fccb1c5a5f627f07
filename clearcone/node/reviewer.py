"""Reviews whatever has become ready of a patient, and notes where the patient stands."""

import logging
import time
from dataclasses import dataclass

from clearcone.errors import explained
from clearcone.node.log import where_it_arose
from clearcone.node.orders import Orders
from clearcone.node.plan_work import PlanWork
from clearcone.node.rows import facts_of
from clearcone.node.status import Pending, Status
from clearcone.node.store import Patient
from clearcone.node.triage import Triage, pending
from clearcone.operations.review import review

_SETTLING_SECONDS = 2.0  # no look is taken between two files of one transfer
_SECONDS_AFTER_A_FULL_DISK = 300.0

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Reviewer:
    orders: Orders

    def is_due(self, patient: Patient) -> bool:
        status, changed_at, now = Status.of(patient), patient.changed_at, time.time()
        if changed_at != status.saw_changes_up_to:
            return abs(now - changed_at) >= _SETTLING_SECONDS
        if status.looked_at < self.orders.listening_since and (status.pending or status.is_being_reviewed):
            return True  # the settings may be new
        return status.look_again_at is not None and now >= status.look_again_at

    def look_at(self, patient: Patient) -> None:
        settings = self.orders.site.node
        before, changed_at, now = Status.of(patient), patient.changed_at, time.time()
        before.save(patient, is_being_reviewed=True)
        # Silence says nothing while the node is down.
        quiet_at = max(changed_at, self.orders.listening_since) + settings.quiet_seconds
        triage = Triage(patient, settings, now >= quiet_at, before.taken_as_whole)
        if patient.changed_at != changed_at:
            return before.save(patient)  # more came while the files were read, and they may not belong together
        status = Status(
            facts=before.facts or facts_of(patient),
            pending=triage.waiting,
            notes=triage.notes,
            taken_as_whole=triage.taken_as_whole,
            saw_changes_up_to=changed_at,
            looked_at=now,
            look_again_at=quiet_at if triage.waits_for_quiet else None,
            has_unsent_results=bool(triage.ready and settings.results_to),
            why_unsent=before.why_unsent,
        )
        in_hand = [*triage.waiting, *_first_reviews(triage, before)]
        before.save(patient, is_being_reviewed=True, pending=in_hand, notes=status.notes, looked_at=now)
        for planning, matches in triage.ready.items():
            self._review_into(status, before, PlanWork(patient, triage.export, planning, matches))
        return status.save(patient)

    def _review_into(self, status: Status, before: Status, work: PlanWork) -> None:
        plan, causes = next((one for one in before.plans if one.folder == work.folder.name), None), []
        if not plan or plan.made_from != work.digest:
            try:
                result = review(work.course(), work.folder, site=self.orders.site, **self.orders.options)
                plan, causes = work.status_of(result), result.left_out
                counts = (result.new_count, len(result.fractions))
                logger.info("Patient %s: reviewed %d new of %d fractions.", work.patient, *counts)
            except Exception as error:  # whatever it is, the patient's other plans go on
                plan, causes = plan and work.without_result(plan), [explained(error).cause]
                logger.warning("Patient %s: the review failed. %s", work.patient, where_it_arose(error))
                if isinstance(error, OSError):
                    status.look_again_at = time.time() + _SECONDS_AFTER_A_FULL_DISK
        status.plans += [plan] if plan and plan.fractions else []
        status.pending += work.failures(plan, causes)


def _first_reviews(triage: Triage, before: Status) -> list[Pending]:
    reviewed = {one.series_uid for plan in before.plans for one in plan.fractions}
    scans = dict.fromkeys(match.scan for matches in triage.ready.values() for match in matches)
    return [pending(scan, "It is being reviewed.") for scan in scans if scan.header.series_uid not in reviewed]
