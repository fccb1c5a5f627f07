"""Marks of the files that came under a known UID and were not kept, and what the worklist says of them."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ValidationError
from pydicom import Dataset

from clearcone.config import write_json
from clearcone.formats.dicom.header import read_header
from clearcone.node.store import NodeStore, Patient

_PREFIX = "refused"
_KINDS = {"RTPLAN": "plan", "RTSTRUCT": "structure set", "RTDOSE": "dose", "REG": "REG object"}


class Why(StrEnum):
    OTHER_CONTENT = "other_content"
    EARLIER_APPROVAL = "earlier_approval"
    SENT_UNDER_ANOTHER_ID = "sent_under_another_id"
    KEPT_UNDER_ANOTHER_ID = "kept_under_another_id"


class Refusal(BaseModel):
    why: Why
    what: str
    at: datetime
    other: str = ""  # the other patient's folder. Their ID must leave the store when they do
    facts: dict[str, str] = {}  # who the patient is, as every file of theirs may have been refused


def mark_refusal(
    patient: Patient, name: str, why: Why, file: Dataset, other: Patient | str = "", facts: dict[str, str] | None = None
) -> None:
    """`name` stands for the file's UID."""
    refusal = Refusal(why=why, what=_caption_of(file), at=datetime.now(), other=str(other), facts=facts or {})
    write_json(_mark(patient, name, why), refusal.model_dump(mode="json"))


def clear_refusal(patient: Patient, name: str, why: Why) -> None:
    _mark(patient, name, why).unlink(missing_ok=True)


def refusals_of(patient: Patient) -> list[Refusal]:
    """The earliest first."""
    found = []
    for mark in patient.marks.glob(f"{_PREFIX}-*"):
        with suppress(FileNotFoundError, ValidationError):  # just cleared, or cut short by a power cut
            found.append(Refusal.model_validate_json(mark.read_bytes()))
    return sorted(found, key=lambda one: one.at)


def refusal_notes(
    refusals: list[Refusal], patient: Patient, ids: Mapping[Patient, str], store: NodeStore
) -> Iterator[str]:
    """`ids` are those of all patients who are still in the store."""
    groups = defaultdict(list)
    for one in refusals:
        groups[one.why, one.other].append(one)
    for (why, other), group in groups.items():
        counts = Counter(one.what for one in group)
        what = "; ".join(f"{count} files of {what}" if count > 1 else what for what, count in counts.items())
        when, other_id = f"{group[-1].at:%Y-%m-%d %H:%M}", ids.get(Patient(store.patients_folder / other))
        if why is Why.OTHER_CONTENT:
            yield f"Refused at {when}, as other content came under a known UID: {what}. Reviews use what came first."
        elif why is Why.EARLIER_APPROVAL:
            yield f"At {when}, {what} came with another approval that is not dated later. The kept approval stays."
        elif other_id:
            first, second = (other_id, ids[patient]) if why is Why.KEPT_UNDER_ANOTHER_ID else (ids[patient], other_id)
            command = shlex.join(["clearcone", "remove", str(store.folder), "--patient", first])
            yield (
                f"The same files came under two patient IDs: {what}. They are kept under {first}, and were refused "
                f"under {second} at {when}. If {second} is right, remove all that is kept under {first}, and send "
                f"them again. The command is: {command}"
            )
        elif why is Why.KEPT_UNDER_ANOTHER_ID:
            yield f"Refused at {when}, for another patient ID that has since been removed: {what}. Send them again."


def _mark(patient: Patient, name: str, why: Why) -> Path:
    return patient.marks / f"{_PREFIX}-{name}-{why}"


def _caption_of(file: Dataset) -> str:
    kind = _KINDS.get(str(file.get("Modality")), "scan")
    if label := file.get("RTPlanLabel") or file.get("StructureSetLabel"):
        return f"the {kind} {str(label)!r}"
    return f"the {kind} of {caption}" if (caption := read_header(file).caption) else f"a {kind}"
