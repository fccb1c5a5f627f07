"""A dose distribution that knows its plan."""

from dataclasses import dataclass, field

import SimpleITK as sitk

from clearcone.records.header import Header


@dataclass(frozen=True, eq=False)
class Dose:
    image: sitk.Image = field(repr=False)  # float32, in Gy for the whole course
    header: Header = field(default_factory=Header)
    plan_uid: str = ""
