"""A site's table from HU to density, read from a CSV file as physicists save one."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clearcone.errors import InputError
from clearcone.files import as_text
from clearcone.records.density_table import DensityTable
from clearcone.units import AIR_HU

_MOST_BYTES = 2**20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d?[,. '’]\d{3}")  # noqa: RUF001
_UNIT = re.compile(r"\s*(hu|g/(cm3|cm³|cc|ml))$", re.IGNORECASE)
_WATER_DENSITY, _MOST_DENSITY, _MOST_DENSITY_DIP = (0.85, 1.15), 25.0, 0.05
_LUNG_BELOW_HU, _AIR_BELOW_HU = -700, -950
_MOST_STRAY_DENSITY = 0.04
_METAL_FROM_HU, _MOST_BONE_DENSITY = 2000, 3.5


@dataclass(frozen=True)
class _Row:
    line: int
    numbers: dict[int, str]  # by column
    words: set[int]  # the columns that hold letters


def read_density_table(path: Path) -> DensityTable:
    name = as_text(path.name)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{name} is too large for a density table.")
        return parse_density_table(path.read_text(encoding="utf-8-sig", errors="replace"), name)
    except OSError as error:
        raise InputError(f"Cannot read the density table {as_text(path)}: {error.strerror}.") from error


def parse_density_table(text: str, name: str) -> DensityTable:
    """Two columns of numbers, in either order. Titles, notes, row numbers and names are passed over."""
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV.")
    rows = max((_rows(text, delimiter) for delimiter in ";\t,| "), key=lambda rows: len(_full(rows)))
    if len(layouts := [tuple(row.numbers) for row in _full(rows)]) < 2:
        raise InputError(f"{name} needs at least two rows, each with an HU value and a density.")
    columns = max(layouts, key=layouts.count)
    points = _points(rows, set(columns))
    if len(columns) > max(len(points), 2):
        raise InputError(f"{name} has more columns than rows. Give each point a row of its own.")
    if broken := [row.line for row in points if not set(columns) <= set(row.numbers)]:
        raise InputError(f"Line {broken[0]} of {name} lacks a number, or has one that cannot be read.")
    hu, density = _columns(name, [[row.numbers[column] for row in points] for column in columns])
    return _table(name, hu, density, np.array([row.line for row in points]))


def _rows(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(text.replace("\N{MINUS SIGN}", "-").splitlines(), delimiter=delimiter, skipinitialspace=True)
    rows = []
    for row in reader:
        cells = dict(enumerate(_UNIT.sub("", " ".join(cell.split())) or cell for cell in row))
        numbers = {
            at: cell for at, cell in cells.items() if _NUMBER.fullmatch(cell) or _GROUPED_THOUSANDS.fullmatch(cell)
        }
        words = {at for at, cell in cells.items() if at not in numbers and any(map(str.isalpha, cell))}
        rows.append(_Row(reader.line_num, numbers, words))
    return rows


def _full(rows: list[_Row]) -> list[_Row]:
    return [row for row in rows if len(row.numbers) > 1]


def _points(rows: list[_Row], columns: set[int]) -> list[_Row]:
    """Those meant as points, whole or not. A title lies above the headings, or has words in place of a number."""
    candidates = [row for row in rows if set(row.numbers) & columns]
    airy = [row for row in candidates if any(_hu(cell) < _LUNG_BELOW_HU for cell in row.numbers.values())]
    headings = [row.line for row in rows if columns <= row.words and airy and row.line < airy[0].line]
    below_headings = [row for row in candidates if row.line > max(headings, default=0)]
    first_whole = next((row.line for row in below_headings if columns <= set(row.numbers)), 0)
    return [row for row in below_headings if row.line >= first_whole or row in airy or not row.words]


def _columns(name: str, columns: list[list[str]]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """They are known by their values: HU reach down to air, and density rises with them through water's."""
    as_hu = [np.array([_hu(cell) for cell in column]) for column in columns]
    if len(found := [at for at, values in enumerate(as_hu) if values.min() < _LUNG_BELOW_HU]) != 1:
        raise InputError(f"{name} needs exactly one column of HU that starts below {_LUNG_BELOW_HU}.")
    hu = as_hu[found[0]]
    others = (np.array([_decimal(cell) for cell in column]) for at, column in enumerate(columns) if at not in found)
    densities = [one for one in others if _WATER_DENSITY[0] < _curve(0, hu, one) < _WATER_DENSITY[1]]
    if len(densities) != 1:
        raise InputError(
            f"{name} has {len(densities)} columns with a density near 1 at 0 HU. "
            "It needs exactly one, relative to water or in g/cm³."
        )
    return hu, densities[0]


def _table(name: str, hu: NDArray[np.float64], density: NDArray[np.float64], lines: NDArray[np.int64]) -> DensityTable:
    order = hu.argsort(kind="stable")
    is_wrong = ~((density >= 0) & (density <= np.where(hu < _METAL_FROM_HU, _MOST_BONE_DENSITY, _MOST_DENSITY)))
    is_wrong[order[1:]] |= np.diff(density[order]) < -_MOST_DENSITY_DIP
    if is_wrong.any():
        raise InputError(
            f"Line {lines[is_wrong][0]} of {name} does not fit: the densities must rise with HU, "
            f"from 0 to {_MOST_BONE_DENSITY:g} at most, or {_MOST_DENSITY:g} for metal."
        )
    # With no heading below it, a title that holds two numbers shows only by lying out of order and off the curve.
    is_out_of_order = len(hu) > 3 and hu[0] > hu[1] and (np.diff(hu[1:]) > 0).all()
    if is_out_of_order and abs(density[0] - _curve(hu[0], hu[1:], density[1:])) > _MOST_STRAY_DENSITY:
        raise InputError(f"Line {lines[0]} of {name} may be a title or a point. Remove it, or sort it into the table.")
    points = list(zip(hu[order].tolist(), density[order].tolist(), strict=True))
    air = [(float(AIR_HU), 0.0)] if hu.min() > _AIR_BELOW_HU else []  # or air would count as the lightest lung
    return DensityTable(name, *zip(*air, *points, strict=True))


def _curve(at_hu: float, hu: NDArray[np.float64], density: NDArray[np.float64]) -> float:
    order = hu.argsort(kind="stable")
    return float(np.interp(at_hu, hu[order], density[order]))


def _hu(cell: str) -> float:
    """No table states HU to three decimals, so -1,000 and -1.000 are both air."""
    return float(re.sub(r"[^-+\d]", "", cell)) if _GROUPED_THOUSANDS.fullmatch(cell) else _decimal(cell)


def _decimal(cell: str) -> float:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan
