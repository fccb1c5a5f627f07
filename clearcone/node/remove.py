"""Takes patients out of the store, also while the node runs."""

import shutil
import time
from pathlib import Path

from clearcone.errors import Code, InputError
from clearcone.node.disk import locked
from clearcone.node.store import NodeStore, Patient
from clearcone.node.worklist import write_worklist

_DAY_SECONDS = 86_400


def remove(store: Path | str, *, patient: str | None = None, older_than_days: float | None = None) -> int:
    """Delete all of one patient, by ID, or of those for whom nothing has arrived for so long. Returns how many."""
    if (patient is None) == (older_than_days is None):
        raise InputError("Name either a patient or an age.", Code.BAD_SETTING, "Give --patient or --older-than.")
    if older_than_days is not None and not older_than_days > 0:
        raise InputError("The age must be above 0 days.", Code.BAD_SETTING)
    opened = NodeStore(store)
    if older_than_days:
        latest = time.time() - older_than_days * _DAY_SECONDS
        chosen = [one for one in opened.patients() if one.changed_at < latest]
    else:
        chosen = [opened.patient(str(patient).strip())]
        if not chosen[0].folder.exists():
            raise InputError(f"The store has no patient with the ID {patient!r}.", Code.NOT_FOUND)
    for one in chosen:
        _delete(one, opened)
    write_worklist(opened)
    return len(chosen)


def _delete(patient: Patient, store: NodeStore) -> None:
    """It waits for a review in hand. The patient leaves at one stroke, and the next start clears what is left."""
    aside = Patient(store.scratch / f"{patient}-{time.time_ns()}")
    with locked(patient.folder), locked(store.patients_folder):
        patient.folder.rename(aside.folder)
    for claim in (store.uids / file.stem for file in aside.received.glob("*.dcm")):
        if not claim.exists():  # unless the file has been sent anew just now
            claim.unlink(missing_ok=True)
    shutil.rmtree(aside.folder)
