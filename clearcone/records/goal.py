"""A dose goal as a physicist types it, such as `PTV D95 >= 95%`."""

import operator
import re
from dataclasses import dataclass
from typing import Literal, NoReturn

from clearcone.errors import Code, InputError

_NUMBER = r"\d+(?:\.\d*)?|\.\d+"
_UNIT = r"%|c?gy|cc|cm3|cm³|ml"
_FORM = re.compile(
    rf"(?P<structure>.+?)[\s:]+(?:d?_?(?P<summary>mean|max|min|median)|(?P<letter>[dv])_?\s*(?P<at>{_NUMBER})\s*(?P<of>{_UNIT})?)"
    rf"\s*(?P<relation><=|>=|<|>|≤|≥)\s*(?P<limit>{_NUMBER})\s*(?P<unit>{_UNIT})?",
    re.IGNORECASE,
)
_RELATIONS = {"<": operator.lt, "≤": operator.le, ">": operator.gt, "≥": operator.ge}
_UNITS = {"%": "%", "gy": "Gy", "cgy": "cGy", "cc": "cc", "cm3": "cc", "cm³": "cc", "ml": "cc", "": ""}
_DOSE_UNITS, _VOLUME_UNITS = ("Gy", "cGy", "%"), ("cc", "%")
_EXAMPLES = "as in 'PTV D95 >= 95%', 'Cord D0.03cc < 45Gy', 'Lung L V20Gy <= 30%' or 'Heart Dmean < 4Gy'"


@dataclass(frozen=True)
class Goal:
    """A dose in % is of the prescription, and a volume in % is of the structure."""

    text: str
    structure: str
    metric: Literal["D", "V", "Dmean", "Dmax", "Dmin"]
    at: float  # the volume of a D, or the dose of a V
    at_unit: str
    relation: str  # <, ≤, > or ≥
    limit: float
    unit: str  # of the limit, and of the value that is held against it

    @classmethod
    def parse(cls, text: str) -> "Goal":
        def refuse(cause: str) -> NoReturn:
            raise InputError(f"Cannot use the goal {text!r}: {cause}.", Code.BAD_SETTING)

        if not isinstance(text, str) or not (found := _FORM.fullmatch(text := " ".join(text.split()))):
            refuse(f"write a structure, a measure and a limit, {_EXAMPLES}")
        at, at_unit, unit = float(found["at"] or 0), *(_UNITS[(found[name] or "").lower()] for name in ("of", "unit"))
        metric = (found["letter"] or "").upper() or f"D{found['summary'].lower()}"
        if metric == "Dmedian":
            metric, at, at_unit = "D", 50, "%"
        if metric == "V" and at_unit not in _DOSE_UNITS:
            refuse(f"say which dose is meant, as V{at:g}Gy or V{at:g}%")
        if metric == "D" and (at_unit not in _VOLUME_UNITS if at_unit else not at.is_integer()):
            refuse(f"say which volume is meant, as D{at:g}cc or D{at:g}%")
        at_unit = at_unit or "%" * (metric == "D")
        if unit not in (allowed := _VOLUME_UNITS if metric == "V" else _DOSE_UNITS):
            refuse(f"give its limit in {' or '.join(allowed)}")
        limit = float(found["limit"])
        if (metric == "D" and at_unit == "%" and at > 100) or (metric == "V" and unit == "%" and limit > 100):
            refuse("a structure has no more than 100% of its volume")
        relation = found["relation"].replace("<=", "≤").replace(">=", "≥")
        return cls(text, found["structure"].strip("\"': "), metric, at, at_unit, relation, limit, unit)  # type: ignore[arg-type]

    @property
    def needs_prescription(self) -> bool:
        return (self.at_unit if self.metric == "V" else self.unit) == "%"

    def is_met(self, value: float) -> bool:
        return bool(_RELATIONS[self.relation](round(value, 6), self.limit))
