"""The site file: what a clinic sets once. Everything works without one."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, model_validator

from clearcone.config import Checked, parsed
from clearcone.errors import Code, InputError
from clearcone.formats.beam_data import BeamData
from clearcone.formats.density_csv import read_density_table
from clearcone.formats.node_settings import NodeSettings
from clearcone.formats.review_criteria import ReviewCriteria
from clearcone.records.density_table import DEFAULT_TABLE, DensityTable
from clearcone.records.registration import MOST_UNCERTAINTY_MM

FORMAT_VERSION = 1

_MOST_KILOVOLTS = 25_000  # a treatment beam's. More is volts
_KEYWORDS = {
    "manufacturer": "Manufacturer",
    "model": "ManufacturerModelName",
    "station": "StationName",
    "serial_number": "DeviceSerialNumber",
    "institution": "InstitutionName",
    "kvp": "KVP",
}


class Tolerances(Checked):
    mae_hu: NonNegativeFloat = 90.0
    soft_tissue_hu: NonNegativeFloat = 50.0
    mean_thickness_mm: NonNegativeFloat = 3.0
    thickness_p95_mm: NonNegativeFloat = 8.0
    skin_change_mm: NonNegativeFloat = 5.0
    depth_change_mm: NonNegativeFloat = 3.0
    deformation_mm: NonNegativeFloat = 10.0
    registration_mm: NonNegativeFloat = MOST_UNCERTAINTY_MM


class Equipment(Checked, coerce_numbers_to_str=True):
    """What exports say that they were scanned on. Planning systems choose their density table by it."""

    manufacturer: str = ""
    model: str = ""
    station: str = ""
    serial_number: str = ""
    institution: str = ""
    kvp: Annotated[float, Field(gt=0, le=_MOST_KILOVOLTS)] | None = None

    @property
    def attributes(self) -> dict[str, str]:
        values = dict(self) | {"kvp": self.kvp and f"{self.kvp:g}"}
        return {_KEYWORDS[name]: value for name, value in values.items() if value}

    @model_validator(mode="after")
    def _fits_dicom(self) -> Self:
        if self.attributes:
            from clearcone.formats.dicom.identity import check_stated

            check_stated(self.attributes)
        return self


class ExportChoices(Checked):
    square_grid: bool = False


class Site(Checked):
    density_table: DensityTable = DEFAULT_TABLE
    stopping_power_table: DensityTable | None = None  # for ion plans
    review: ReviewCriteria = ReviewCriteria()
    tolerances: Tolerances = Tolerances()
    equipment: Equipment = Equipment()
    export: ExportChoices = ExportChoices()
    beams: BeamData = ()
    node: NodeSettings = Field(default=NodeSettings(), repr=False)  # reviews are renewed when the repr changes

    @classmethod
    def of(cls, site: "Site | Path | str | None") -> "Site":
        return site if isinstance(site, Site) else read_site(site) if site else Site()


def read_site(path: Path | str) -> Site:
    """Read a site file. Its paths count from its own folder."""
    path = Path(path)
    try:
        return _site_of(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.parent)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        form = "It must be TOML in UTF-8, with decimal points, and with / in paths."
        raise InputError(f"Cannot use the site file {path}: {error}. {form}", Code.BAD_SETTING) from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot use the site file {path}: {error}", Code.BAD_SETTING) from error


def _site_of(values: dict[str, Any], folder: Path) -> Site:
    if (version := values.pop("format", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"it has format = {version!r}. This release reads format = {FORMAT_VERSION} only.")
    for table in {"density_table", "stopping_power_table"} & values.keys():
        if not isinstance(name := values[table], str):
            raise InputError(f'{table} must name a CSV file, as in {table} = "scanner.csv".')
        values[table] = read_density_table(folder / name)
    site = parsed(Site, values)
    paths = {name: (folder / path).absolute() for name, path in site.node.tls if isinstance(path, Path)}
    node = site.node.model_copy(update={"tls": site.node.tls.model_copy(update=paths)})
    return site.model_copy(update={"node": node})
