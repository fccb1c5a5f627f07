"""Studies in a DICOMweb archive. MONAI Label's own way needs the internet, drops the patient, and keeps files."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NoReturn

import requests
from cachetools import TTLCache
from dicomweb_client.web import DICOMwebClient
from monailabel.config import settings
from monailabel.datastore.local import LocalDatastore
from pydicom.errors import InvalidDicomError

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.structure_set import read_structure_set
from clearcone.formats.reading import read_scan
from clearcone.records.contours import StructureSet
from clearcone.records.scan import Scan
from clearcone.scratch import scratch_folder
from clearcone.server.guard import MAX_UPLOAD_BYTES

_MOST_LISTED = 10_000
_KEPT_SCANS, _KEPT_LIST_SECONDS = 4, 30
_CONNECT_AND_READ_SECONDS = (5, 120)
_AS_STORED = (("application/dicom", "*"),)
_STUDY, _SERIES, _INSTANCE, _MODALITY = "0020000D", "0020000E", "00080018", "00080060"
_ABOUT = {"PatientID": "00100020", "StudyDate": "00080020", "SeriesDescription": "0008103E", "Modality": _MODALITY}

Found = dict[str, Any]  # one answer to a search, in DICOM's JSON


class Archive(LocalDatastore):
    """A study's name is its series' UID. It only reads, so the folder that MONAI Label asks for stays empty."""

    def __init__(self, url: str) -> None:
        self._files = ExitStack()
        super().__init__(str(self._files.enter_context(scratch_folder())))
        self._client = _client_for(url)
        self._scans: TTLCache[object, Scan | StructureSet] = TTLCache(
            _KEPT_SCANS, settings.MONAI_LABEL_DICOMWEB_CACHE_EXPIRY
        )
        self._lists: TTLCache[None, list[Found]] = TTLCache(1, _KEPT_LIST_SECONDS)
        self._lock = threading.Lock()

    def read(self, name: str, *, or_structures: bool = False) -> Scan | StructureSet:
        """The archive is asked each time for the series' files, as it may have gained some or been deleted."""
        series = self._find(name, or_structures=or_structures)
        with _explained():
            instances = self._client.search_for_instances(_value(series, _STUDY), name, get_remaining=True)
        uids = frozenset(_value(one, _INSTANCE) for one in instances)
        with self._lock:
            kept = self._scans.get((name, uids))
        scan = kept or self._fetch(series, uids)
        if not kept:
            with self._lock:
                self._scans[name, uids] = scan
        return scan

    def forget_expired(self) -> None:
        with self._lock:
            self._scans.expire()

    def list_images(self) -> list[str]:
        return [_value(series, _SERIES) for series in self._listed()]

    def get_image_info(self, image_id: str) -> dict[str, str]:
        return _about(self._find(image_id))

    def json(self) -> dict[str, Any]:
        objects = {_value(one, _SERIES): {"image": {"info": _about(one)}, "labels": {}} for one in self._listed()}
        return super().json() | {"objects": objects}

    def status(self) -> dict[str, Any]:
        """It is part of `/info`, which clients that upload their own scans need while the archive is down."""
        try:
            return super().status()
        except InputError as error:
            return {"total": 0, "completed": 0, "label_tags": {}, "error": str(error)}

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise InputError("The studies are in a DICOMweb archive, from which ClearCone only reads.")

    add_image = remove_image = update_image_info = save_label = get_image_uri = _refuse

    def _listed(self) -> list[Found]:
        with self._lock:
            listed = self._lists.get(None)
        if listed is None:
            listed = self._search(settings.MONAI_LABEL_DICOMWEB_SEARCH_FILTER)
            with self._lock:
                self._lists[None] = listed
        return listed

    def _find(self, name: str, *, or_structures: bool = False) -> Found:
        """An archive can ignore a filter, or take a name as a pattern."""
        filters = settings.MONAI_LABEL_DICOMWEB_SEARCH_FILTER | {"SeriesInstanceUID": name}
        found = self._search(filters) if name.replace(".", "").isdecimal() else []
        if or_structures and not found:
            found = self._search(filters | {"Modality": "RTSTRUCT"})
        for series in found:
            if _value(series, _SERIES) == name:
                return series
        raise InputError(f"There is no series in the archive, or session, {name!r}.", Code.NOT_FOUND)

    def _search(self, filters: dict[str, str]) -> list[Found]:
        with _explained():
            return self._client.search_for_series(limit=_MOST_LISTED, search_filters=filters)

    def _fetch(self, series: Found, uids: frozenset[str]) -> Scan | StructureSet:
        missing, room_bytes = set(uids), MAX_UPLOAD_BYTES
        with scratch_folder() as folder:
            with _explained():
                files = self._client.iter_series(_value(series, _STUDY), _value(series, _SERIES), _AS_STORED)
                for number, file in enumerate(files):
                    file.save_as(path := folder / f"{number}.dcm")
                    missing.discard(file.SOPInstanceUID)
                    if (room_bytes := room_bytes - path.stat().st_size) < 0:
                        raise InputError(f"The series is over the limit of {MAX_UPLOAD_BYTES // 2**30} GiB.")
            if missing or not uids:
                raise InputError(f"The archive sent only {len(uids - missing)} of the series' {len(uids)} files.")
            return read_structure_set(path) if _value(series, _MODALITY) == "RTSTRUCT" else read_scan(folder)


def _client_for(url: str) -> DICOMwebClient:
    session = requests.Session()
    # The client takes no timeout.
    session.request = partial(session.request, timeout=_CONNECT_AND_READ_SECONDS)  # type: ignore[method-assign]
    user = settings.MONAI_LABEL_DATASTORE_USERNAME or settings.MONAI_LABEL_DICOMWEB_USERNAME
    if user:
        session.auth = (user, settings.MONAI_LABEL_DATASTORE_PASSWORD or settings.MONAI_LABEL_DICOMWEB_PASSWORD)
    client = DICOMwebClient(
        url, session, settings.MONAI_LABEL_QIDO_PREFIX, settings.MONAI_LABEL_WADO_PREFIX, permissive_uid=True
    )
    client.set_http_retry_params(retry=False)
    return client


@contextmanager
def _explained() -> Iterator[None]:
    """The libraries' messages hold the address, which can name a study."""
    try:
        yield
    except InputError:
        raise
    except requests.HTTPError as error:
        raise InputError(f"The DICOMweb archive answered with status {error.response.status_code}.") from None
    except (requests.ConnectionError, requests.Timeout) as error:
        raise InputError(f"Cannot reach the DICOMweb archive: {type(error).__name__}.") from None
    except (requests.RequestException, ValueError, InvalidDicomError):
        raise InputError("The archive's answer is cut short, or is not DICOMweb.") from None


def _value(found: Found, tag: str) -> str:
    return str((found.get(tag, {}).get("Value") or [""])[0])


def _about(series: Found) -> dict[str, str]:
    about = {keyword: _value(series, tag) for keyword, tag in _ABOUT.items()}
    return about | {"StudyInstanceUID": _value(series, _STUDY), "SeriesInstanceUID": _value(series, _SERIES)}
