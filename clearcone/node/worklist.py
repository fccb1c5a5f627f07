"""The page that says which patients need a look, the most urgent first."""

import time
from collections import Counter
from datetime import datetime

from clearcone.files import atomic
from clearcone.node.disk import locked
from clearcone.node.refusals import refusal_notes
from clearcone.node.rows import RANKS, Row
from clearcone.node.store import NodeStore
from clearcone.node.turned_away import turned_away_from
from clearcone.reports.pages import render

_LOW_ON_ROOM_GB = 1.0  # a course takes about that


def write_worklist(store: NodeStore, keep_free_gb: float = 0) -> None:
    with locked(store.patients_folder):  # or it could bring back the name of a patient who is being removed
        rows = [row for patient in store.patients() if (row := Row.of(patient)).facts]
        rows.sort(key=lambda row: row.last_fraction_at, reverse=True)
        rows.sort(key=lambda row: RANKS[row.urgency])
        counts = Counter(row.urgency for row in rows)
        facts = {urgency[0].upper() + urgency[1:]: str(count) for urgency, count in counts.items()}
        ids = {row.patient: row.facts["Patient ID"] for row in rows}
        page = render(
            "worklist.html",
            facts=facts | {"Free space": f"{store.free_gb:,.0f} GB"},
            rows=rows,
            refusal_notes={row.patient: list(refusal_notes(row.refusals, row.patient, ids, store)) for row in rows},
            turned_away=turned_away_from(store),
            stopped_at=store.stopped.exists() and datetime.fromtimestamp(store.stopped.stat().st_mtime),
            made_at=time.time(),
            is_full=store.free_gb - _LOW_ON_ROOM_GB < keep_free_gb,
        )
        with atomic(store.worklist) as draft:
            draft.write_text(page, "utf-8")
