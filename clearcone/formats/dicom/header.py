"""A series' `Header`, from one of its files."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, time

from pydicom import Dataset, datadict, valuerep
from pydicom.multival import MultiValue

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.identity import KEPT_KEYWORDS, is_valid
from clearcone.formats.kinds import kind_by_header
from clearcone.records.header import Header

# They tie a series to its patient, so they are kept even where they break the standard.
_ALWAYS_KEPT = ("PatientID", "IssuerOfPatientID", "PatientName", "StudyInstanceUID", "FrameOfReferenceUID")
_OF_THE_PROTOCOL = {"ProtocolName": "{}", "KVP": "{} kV", "XRayTubeCurrent": "{} mA", "FilterType": "filter {}"}
_TEXT_VRS = ("PN", "LO", "SH")


def read_header(file: Dataset) -> Header:
    """It must be the first to look at the file's text, as pydicom then forgets the bytes."""
    elements = (file.get_item(keyword) for keyword in KEPT_KEYWORDS if datadict.dictionary_VR(keyword) in _TEXT_VRS)
    encoded = {datadict.keyword_for_tag(one.tag): one.value for one in elements if one and isinstance(one.value, bytes)}

    def text_of(keyword: str) -> str:
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # a warning would quote the value
            value = file.get(keyword)
            parts = value if isinstance(value, MultiValue) else [] if value is None else [value]
            return "\\".join(map(str, parts)).strip()
        return ""

    values = {keyword: text_of(keyword) for keyword in KEPT_KEYWORDS}
    identity = {key: value for key, value in values.items() if value and (key in _ALWAYS_KEPT or is_valid(key, value))}
    date_and_time = text_of("AcquisitionDateTime").partition("+")[0].partition("-")[0]  # without its time zone
    moments = [
        (date_and_time[:8], date_and_time[8:]),
        *((text_of(f"{event}Date"), text_of(f"{event}Time")) for event in ("Acquisition", "Series", "Content")),
    ]
    return Header(
        modality=text_of("Modality"),
        kind=kind_by_header(text_of),
        acquired=next(filter(None, (_moment(*one) for one in moments)), None),
        series_uid=text_of("SeriesInstanceUID"),
        series_number=text_of("SeriesNumber"),
        series_description=text_of("SeriesDescription"),
        machine=" ".join(filter(None, map(text_of, ("Manufacturer", "ManufacturerModelName", "StationName")))),
        protocol=", ".join(
            form.format(text) for keyword, form in _OF_THE_PROTOCOL.items() if (text := text_of(keyword))
        ),
        identity=identity,
        encoded_identity={keyword: value for keyword, value in encoded.items() if keyword in identity},
        character_set=tuple(declared.split("\\")) if (declared := text_of("SpecificCharacterSet")) else (),
    )


def stated_header(attributes: Mapping[str, str]) -> Header:
    """From attributes by keyword, as a client that reads DICOM itself sends them."""
    file = Dataset()
    for keyword, value in attributes.items():
        try:
            with warnings.catch_warnings(action="ignore"):
                file.add_new(keyword, datadict.dictionary_VR(keyword), value)
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise InputError(
                f"The header's {keyword!r:.80} is no DICOM attribute, or is malformed.", Code.BAD_SETTING
            ) from error
    return read_header(file)


def _moment(date_text: str, time_text: str) -> datetime | None:
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, TypeError):
        return datetime.combine(valuerep.DA(date_text), valuerep.TM(time_text) if time_text else time())
    return None
