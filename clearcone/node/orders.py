"""What passes between the process that receives and the one that reviews."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from clearcone.formats.site import Site

if TYPE_CHECKING:
    from clearcone.operations.options import PlanningOptions

UNUSABLE_OPTIONS_STATUS = 78  # with which the worker ends, after it has printed the cause


@dataclass(frozen=True)
class Orders:
    store: Path
    site: Site
    options: "PlanningOptions"
    listening_since: float  # in seconds since 1970
    follows_a_crash: bool = False
