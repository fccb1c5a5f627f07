"""An image that knows whose it is, and how it was made."""

from dataclasses import dataclass, field, replace
from typing import Self

import SimpleITK as sitk

from clearcone.errors import InputError
from clearcone.records.header import Header, Kind

_REMEMBERED = "_clearcone_origin"  # an attribute of the Python object: ITK would write its own metadata into files


@dataclass(frozen=True)
class Derivation:
    """How a scan was made from the series that its header describes."""

    description: str
    is_filled: bool = False


@dataclass(frozen=True, eq=False)
class Scan:
    image: sitk.Image = field(repr=False)
    header: Header = field(default_factory=Header)
    derivation: Derivation | None = None

    @classmethod
    def of(cls, scan: Self | sitk.Image) -> Self:
        """A plain image that came from `as_image` is still checked as the scan that it was."""
        if isinstance(scan, cls):
            return scan
        if not isinstance(scan, sitk.Image):
            raise InputError(f"Give a Scan or a SimpleITK image, not a {type(scan).__name__}. read_scan reads one.")
        return cls(scan, *getattr(scan, _REMEMBERED, ()))

    def as_image(self) -> sitk.Image:
        setattr(self.image, _REMEMBERED, (self.header, self.derivation))
        return self.image

    def derived(self, image: sitk.Image, derivation: Derivation) -> "Scan":
        """A translation of this scan, for the same patient and in the same frame of reference."""
        kind = Kind.MR if self.header.kind is Kind.MR else Kind.SYNTHETIC_CT
        return Scan(image, replace(self.header, kind=kind), derivation)
