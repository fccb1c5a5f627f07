"""The node's folder. No name in it comes from a sender's text, and its own files are written to survive a crash."""

import fcntl
import hashlib
import hmac
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from clearcone.config import read_json
from clearcone.errors import Code, InputError

FORMAT_VERSION = 1
_ABOUT_NAME = "store.json"
_OWNER_ALONE = 0o700


@dataclass(frozen=True)
class Patient:
    """One patient's part of the store."""

    folder: Path

    def __str__(self) -> str:
        """All that the log says of a patient."""
        return self.folder.name

    @property
    def received(self) -> Path:
        return self.folder / "received"

    @property
    def marks(self) -> Path:
        """Of transfers that have not ended in order, and of files that were refused."""
        return self.folder / "marks"

    @property
    def reviews(self) -> Path:
        return self.folder / "reviews"

    @property
    def changed_at(self) -> float:
        """When a sender last had to do with this patient. The file system notes that in the same step."""
        return max(folder.stat().st_mtime for folder in (self.received, self.marks))

    def create(self) -> None:
        if not self.received.exists():
            self.marks.mkdir(parents=True, exist_ok=True)
            self.received.mkdir(exist_ok=True)
            sync(self.folder)
            sync(self.folder.parent)


class NodeStore:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        if not (self.folder / _ABOUT_NAME).exists():
            raise InputError(f"{folder} is no store of the DICOM node.", Code.NOT_FOUND)
        about = read_json(self.folder / _ABOUT_NAME)
        if (version := about.get("format")) != FORMAT_VERSION:
            raise InputError(f"{folder} has format {version!r}. This release reads format {FORMAT_VERSION} only.")
        self._secret = bytes.fromhex(about["secret"])
        self.patients_folder, self.uids = self.folder / "patients", self.folder / "uids"
        self.scratch, self.worklist = self.folder / "scratch", self.folder / "worklist.html"
        self.turned_away, self.stopped = self.folder / "turned_away.json", self.folder / "stopped"

    @classmethod
    @contextmanager
    def taken(cls, folder: Path) -> Iterator[Self]:
        """A new or an earlier store, for one node alone."""
        folder.mkdir(_OWNER_ALONE, parents=True, exist_ok=True)
        with locked(folder, refusal=f"Another node is using {folder}."):
            if not (folder / _ABOUT_NAME).exists():
                _found(folder)
            store = cls(folder)
            folder.chmod(_OWNER_ALONE)
            shutil.rmtree(store.scratch, ignore_errors=True)
            for part in (store.patients_folder, store.uids, store.scratch):
                part.mkdir(exist_ok=True)
            sync(folder)
            yield store

    def patient(self, patient_id: str) -> Patient:
        """An ID has few enough digits to be found from a plain hash, so the store's secret goes into the name."""
        return Patient(self.patients_folder / hmac.new(self._secret, patient_id.encode(), "sha256").hexdigest()[:16])

    def patients(self) -> list[Patient]:
        return [patient for patient in map(Patient, self.patients_folder.iterdir()) if patient.received.exists()]

    @property
    def free_gb(self) -> float:
        return shutil.disk_usage(self.folder).free / 1e9


def name_for(uid: str) -> str:
    return hashlib.sha256(uid.encode()).hexdigest()[:32]


@contextmanager
def on_disk(content: bytes, scratch: Path) -> Iterator[Path]:
    """A file that has reached the disk itself. It is deleted unless the block moves it to its place."""
    descriptor, name = tempfile.mkstemp(dir=scratch)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def sync(folder: Path) -> None:
    """A new name is safe from a power cut only once its folder has been written too."""
    with _opened(folder) as descriptor:
        os.fsync(descriptor)


@contextmanager
def locked(folder: Path, refusal: str = "") -> Iterator[None]:
    """It waits for another process' lock, unless there is a `refusal`. A lock ends with its process."""
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if refusal else 0))
        except BlockingIOError:
            raise InputError(refusal) from None
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _found(folder: Path) -> None:
    if any(path.name != "lost+found" for path in folder.iterdir()):  # a disk of its own has that
        raise InputError(f"{folder} holds other files. Name a new folder, or an earlier store.", Code.OUTPUT_EXISTS)
    about = {"format": FORMAT_VERSION, "secret": secrets.token_hex(16)}
    with on_disk(json.dumps(about).encode(), folder) as draft:
        draft.replace(folder / _ABOUT_NAME)
