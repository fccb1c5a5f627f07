"""A site's table from HU to density, read from a CSV file as physicists save one."""

import csv
import re
from pathlib import Path

import numpy as np

from clearcone.errors import InputError
from clearcone.records.density_table import DensityTable

_MOST_BYTES = 2**20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED_THOUSANDS = re.compile(r"[-+]?[1-9]\d?[,. '’]\d{3}")  # noqa: RUF001
_UNIT = re.compile(r"\s*(hu|g/(cm3|cm³|cc|ml))$", re.IGNORECASE)
_WATER_DENSITY, _MOST_DENSITY = (0.85, 1.15), 25.0
_AIR_BELOW_HU = -700


def read_density_table(path: Path) -> DensityTable:
    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"{path.name} is too large for a density table.")
    return parse_density_table(path.read_text(encoding="utf-8-sig", errors="replace"), path.name)


def parse_density_table(text: str, name: str) -> DensityTable:
    """Two columns of numbers, in either order. Titles, notes, row numbers and names are passed over."""
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV.")
    rows = max(
        (_rows(text, delimiter) for delimiter in ";\t,| "), key=lambda rows: sum(len(row) > 1 for row in rows.values())
    )
    numbered = [line for line, row in rows.items() if len(row) > 1]
    if len(numbered) < 2:
        raise InputError(f"{name} needs at least two rows, each with an HU value and a density.")
    layouts = [tuple(rows[line]) for line in numbered]
    columns = max(layouts, key=layouts.count)
    lines = [line for line in rows if line >= numbered[0] and set(rows[line]) & set(columns)]
    if broken := [line for line in lines if not set(columns) <= set(rows[line])]:
        raise InputError(f"Line {broken[0]} of {name} lacks a number, or has one that cannot be read.")
    cells = [[rows[line][column] for line in lines] for column in columns]
    return _table(name, cells)


def _rows(text: str, delimiter: str) -> dict[int, dict[int, str]]:
    """The cells that hold numbers, by line and column."""
    reader = csv.reader(text.replace("\N{MINUS SIGN}", "-").splitlines(), delimiter=delimiter, skipinitialspace=True)
    rows = {}
    for row in reader:
        cells = (_UNIT.sub("", " ".join(cell.split())) for cell in row)
        rows[reader.line_num] = {
            column: cell
            for column, cell in enumerate(cells)
            if _NUMBER.fullmatch(cell) or _GROUPED_THOUSANDS.fullmatch(cell)
        }
    return rows


def _table(name: str, columns: list[list[str]]) -> DensityTable:
    """Columns are known by their values: HU reach down to air, and density rises with them through water's."""
    candidates = [[_hu(cell) for cell in column] for column in columns]
    if len(found := [values for values in candidates if min(values) < _AIR_BELOW_HU]) != 1:
        raise InputError(f"{name} needs exactly one column of HU that starts near -1000.")
    hu = np.array(found[0])
    order = hu.argsort(kind="stable")
    others = (
        np.array([_decimal(cell) for cell in column])[order]
        for column, values in zip(columns, candidates, strict=True)
        if values is not found[0]
    )
    densities = [one for one in others if _WATER_DENSITY[0] < np.interp(0, hu[order], one) < _WATER_DENSITY[1]]
    if len(densities) != 1:
        raise InputError(f"{name} has {len(densities)} columns with a density near 1 at 0 HU. It needs exactly one.")
    [density] = densities
    if density.min() < 0 or density.max() > _MOST_DENSITY or np.diff(density).min() < -0.05:
        raise InputError(f"The densities in {name} must rise with HU, from 0 to {_MOST_DENSITY:g} at most.")
    return DensityTable(name, tuple(hu[order].tolist()), tuple(density.tolist()))


def _hu(cell: str) -> float:
    """No table states HU to three decimals, so -1,000 and -1.000 are both air."""
    return float(re.sub(r"[^-+\d]", "", cell)) if _GROUPED_THOUSANDS.fullmatch(cell) else _decimal(cell)


def _decimal(cell: str) -> float:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan
