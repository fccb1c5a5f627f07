"""Tells a CBCT from a CT, which DICOM gives one modality: by the header, or else by the path's names."""

import re
from collections.abc import Callable, Sequence

from clearcone.records.header import Kind

SYNTHETIC_MARK = "Synthetic CT"  # how an export's derivation begins

_CBCT_DEVICE = re.compile(
    r"on-board imager|\bobi\b|\bxvi\b|cbct|cone.?beam|truebeam|vitalbeam|halcyon|ethos|patient verification", re.I
)
_CT_DEVICE = re.compile(
    r"brilliance|big ?bore|ingenuity|somatom|sensation|emotion|biograph|naeotom|lightspeed|brightspeed|discovery"
    r"|optima|revolution|aquilion",
    re.I,
)
_HELICAL = re.compile(r"heli(x|cal)|spiral|ct_som\d", re.I)
_CT_SOURCE_DISTANCE_MM = re.compile(r"[56]\d\d(\.\d*)?")  # a linac's tube is 1,000 mm from the isocentre
_CBCT_WORD = re.compile(r"cbct|cone.?beam", re.I)
_CT_WORD = re.compile(r"(?i:(?<![a-z])(p|4d)?ct(?![a-z]))|(?<=[a-z])CT(?![A-Za-z])")


def kind_by_header(text_of: Callable[[str], str]) -> Kind | None:
    """`text_of` gives an attribute by its keyword. The device counts for more than what a person typed."""
    if text_of("Modality") == "MR":
        return Kind.MR
    if text_of("DerivationDescription").startswith(SYNTHETIC_MARK):
        return Kind.SYNTHETIC_CT
    device, mode = text_of("ManufacturerModelName"), " ".join(map(text_of, ("ScanOptions", "ImageType")))
    if _CBCT_DEVICE.search(f"{device} {mode}"):
        return Kind.CBCT
    if _CT_DEVICE.search(device) or _HELICAL.search(mode) or text_of("SpiralPitchFactor").strip("0."):
        return Kind.CT
    if _CT_SOURCE_DISTANCE_MM.fullmatch(text_of("DistanceSourceToPatient")):
        return Kind.CT
    return Kind.CBCT if kind_by_names([text_of("SeriesDescription")]) is Kind.CBCT else None


def kind_by_names(names: Sequence[str]) -> Kind | None:
    """The last name that speaks of either decides. One that has both, such as a collection's, does not."""
    for name in reversed(names):
        says_cbct, says_ct = bool(_CBCT_WORD.search(name)), bool(_CT_WORD.search(_CBCT_WORD.sub(" ", name)))
        if says_cbct != says_ct:
            return Kind.CBCT if says_cbct else Kind.CT
    return None
