"""Reading and writing the texts of DICOM files in any character set. None of this touches the scene."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pydicom
from pydicom import config, datadict, values
from pydicom.dataelem import DataElement

from ClearConeLib.scene.aliases import Aliases

_TEXT_VRS = ("LO", "LT", "PN", "SH", "ST", "UC", "UT")
_ITEM_START = b"\xfe\xff\x00\xe0"
_CHARACTER_SET = "SpecificCharacterSet"
_UTF_8 = "ISO_IR 192"


def read_header(path: Path) -> pydicom.Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def text_of(header: pydicom.Dataset, keyword: str) -> str:
    element = header[keyword] if keyword in header else None  # noqa: SIM401
    if element is None or not element.VM:
        return ""
    return "\\".join(map(str, element.value if element.VM > 1 else [element.value])).strip()


def name_of(header: pydicom.Dataset) -> str:
    """As a report spells it: the family name, a comma, and the others."""
    family, *others = text_of(header, "PatientName").partition("=")[0].split("^")
    return ", ".join(filter(None, (family, " ".join(others).strip())))


def patient_text(name: str, patient_id: str) -> str:
    return f"{name or 'No name'} ({patient_id or 'no ID'})"


def restore_aliases(file: pydicom.Dataset, aliases: Aliases) -> None:
    for part, tag in _elements(file, ("UI", *_TEXT_VRS)):
        value = part[tag].value
        if isinstance(value, str) and (real := aliases.restored(str(value))) != value:
            set_unchecked(part, tag, part[tag].VR, real)


def with_attributes(file: pydicom.Dataset, source_path: Path, keywords: Iterable[str]) -> bytes:
    """The source's bytes pass through unread, as decoding and encoding respells some character sets.

    They are decoded only for a file whose own text needs another character set than the source's.
    """
    source = read_header(source_path)
    keywords = [keyword for keyword in keywords if keyword in source and source.get_item(keyword).value]
    for keyword in keywords:
        file.pop(keyword, None)
    texts = [str(part[tag].value) for part, tag in _elements(file, _TEXT_VRS)]
    is_as_source = "".join(texts).isascii() or file.get(_CHARACTER_SET, _UTF_8) == source.get(_CHARACTER_SET)
    file.pop(_CHARACTER_SET, None)
    if character_set := source.get(_CHARACTER_SET) if is_as_source else _UTF_8:
        file.SpecificCharacterSet = character_set
    for keyword in keywords:
        stored, vr = source.get_item(keyword).value, datadict.dictionary_VR(keyword)
        is_passed = is_as_source and vr in _TEXT_VRS and isinstance(stored, bytes)
        set_unchecked(file, keyword, vr, stored if is_passed else text_of(source, keyword))
    return as_bytes(file)


def vr_of(part: pydicom.Dataset, tag: Any) -> str:
    """Files with implicit VR state none. A sequence that is newer than pydicom is known by its first item."""
    if datadict.dictionary_has_tag(tag):
        return str(datadict.dictionary_VR(tag))
    element = part.get_item(tag)
    if not tag.is_private and isinstance(element.value, bytes) and element.value.startswith(_ITEM_START):
        set_unchecked(part, tag, "SQ", values.convert_SQ(element.value, element.VR != "SQ", is_little_endian=True))
    return str(part.get_item(tag).VR or "UN")


def _elements(part: pydicom.Dataset, vrs: tuple[str, ...]) -> Iterator[tuple[pydicom.Dataset, Any]]:
    """At any depth."""
    for tag in list(part.keys()):
        if (vr := vr_of(part, tag)) in vrs:
            yield part, tag
        elif vr == "SQ":
            for item in part[tag].value:
                yield from _elements(item, vrs)


def set_unchecked(part: pydicom.Dataset, tag: Any, vr: str, value: Any) -> None:
    part.add(DataElement(tag, vr, value, validation_mode=config.IGNORE))


def as_bytes(file: pydicom.Dataset) -> bytes:
    written = io.BytesIO()
    file.save_as(written)
    return written.getvalue()
