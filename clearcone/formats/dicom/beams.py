"""One beam of a plan, and what in it the dose engine cannot model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydicom import Dataset

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.collimation import UnmodelledError, read_banks, read_blocks
from clearcone.formats.dicom.control_points import angles_of, gantry_angles, number_in, numbers_in, values_of
from clearcone.records.plan import Beam, Floats

_USUAL_SOURCE_MM, _ION_SOURCE_MM = 1000.0, 2000.0
_STILL_MM, _ROUNDED_WEIGHT = 0.1, 1e-4
_LEAST_MV, _MOST_MV = 2, 25
_MR_LINAC_SOURCE_MM = 1400  # no other machine's source is as far away
_TOMOTHERAPY, _TRAVEL = "tomotherapy", "a couch that travels during a beam"
_MACHINES = {
    _TOMOTHERAPY: ("tomotherapy", "tomo_ha", "hi-art", "radixact"),
    "a robotic linac": ("cyberknife", "multiplan"),
    "a Gamma Knife": ("gammaplan", "gamma knife"),
    "an MR linac's magnetic field": ("viewray", "mridian"),
}
_PARTICLES = {"ELECTRON": "electrons", "PROTON": "protons", "ION": "ions", "NEUTRON": "neutrons"}
_TABLE_POSITIONS = [f"TableTop{way}Position" for way in ("Vertical", "Longitudinal", "Lateral")]


def read_beam(item: Dataset, file: Dataset, meterset: float) -> Beam:
    points = list(item.get("ControlPointSequence") or item.get("IonControlPointSequence") or ())
    number = int(item.BeamNumber)
    if len(points) < max(1, number_in(item, "NumberOfControlPoints") or 0):
        raise InputError(f"Beam {number} of the plan lacks control points. Is the file cut short?", Code.DAMAGED_FILE)
    points = points * 2 if len(points) == 1 else points
    setups = {one.get("PatientSetupNumber"): one for one in file.get("PatientSetupSequence", ())}
    setup = setups.get(item.get("ReferencedPatientSetupNumber"), Dataset())
    weights = _cumulative_weights(points)
    beam = Beam(
        number=number,
        name=str(item.get("BeamName") or ""),
        isocentre_mm=np.broadcast_to(values_of(points, "IsocenterPosition", np.nan)[0], 3),
        meterset=meterset,
        cumulative_weights=np.linspace(0, 1, len(points)) if weights is None else weights,
        gantry_degrees=gantry_angles(points, item.get("BeamType") == "STATIC"),
        collimator_degrees=angles_of(points, "BeamLimitingDeviceAngle"),
        couch_degrees=angles_of(points, "PatientSupportAngle") + angles_of(points, "TableTopEccentricAngle"),
        pitch_degrees=angles_of(points, "TableTopPitchAngle"),
        roll_degrees=angles_of(points, "TableTopRollAngle"),
        spots_mm=_spots_mm(points),
        machine=str(item.get("TreatmentMachineName") or ""),
        energy_mv=float(values_of(points, "NominalBeamEnergy")[0, 0]),
        is_unflattened="FFF" in _fluence_mode(item),
        source_distance_mm=_source_distance_mm(item),
        patient_position=str(setup.get("PatientPosition") or ""),
        bolus_roi_numbers=tuple(int(one.ReferencedROINumber) for one in item.get("ReferencedBolusSequence", ())),
    )
    shape = ""
    try:
        beam = replace(beam, banks=read_banks(item, points))  # they are kept even if the blocks cannot be read
        beam = replace(beam, blocks=read_blocks(item))
    except UnmodelledError as error:
        shape = str(error)
    causes = (_machine(item, file, beam), _accessory(item, points), shape, _delivery(points, beam))
    if _TOMOTHERAPY in causes or _TRAVEL in causes:  # its jaws do not outline what it treats
        beam = replace(beam, banks=())
    unweighted = "control points without rising meterset weights" * (weights is None)
    return replace(beam, unmodelled=next(filter(None, causes), unweighted))


def _source_distance_mm(item: Dataset) -> float:
    if (virtual_mm := numbers_in(item, "VirtualSourceAxisDistances")) is not None:
        return float(virtual_mm.mean())
    usual_mm = _ION_SOURCE_MM if "IonControlPointSequence" in item else _USUAL_SOURCE_MM
    return number_in(item, "SourceAxisDistance") or usual_mm


def _cumulative_weights(points: Sequence[Dataset]) -> Floats | None:
    stated = [number_in(point, "CumulativeMetersetWeight") for point in points]
    if len(points) == 2 and not any(stated):
        return np.array([0.0, 1.0])
    weights = np.array(stated, float)
    if not weights[-1] > weights[0] or not (np.diff(weights) >= -_ROUNDED_WEIGHT * weights[-1]).all():
        return None
    weights = np.maximum.accumulate(weights - weights[0])
    return weights / weights[-1]


def _spots_mm(points: Sequence[Dataset]) -> Floats | None:
    maps = [spots for point in points if (spots := numbers_in(point, "ScanSpotPositionMap")) is not None]
    return np.unique(np.concatenate(maps).reshape(-1, 2), axis=0) if maps else None


def _fluence_mode(item: Dataset) -> str:
    """Empty for the standard one."""
    modes = (one for one in item.get("PrimaryFluenceModeSequence", ()) if one.get("FluenceMode") == "NON_STANDARD")
    return next((str(one.get("FluenceModeID") or "without a name").upper() for one in modes), "")


def _machine(item: Dataset, file: Dataset, beam: Beam) -> str:
    makers = [one.get(keyword, "") for one in (item, file) for keyword in ("Manufacturer", "ManufacturerModelName")]
    makers += [one[tag].value for one in (item, file) for tag in list(one.keys()) if tag.is_private_creator]
    text, particle, mode = " ".join(map(str, makers)).lower(), item.get("RadiationType"), _fluence_mode(item)
    if particle != "PHOTON":
        return _PARTICLES.get(particle, "a beam of an unknown kind of radiation")
    problems = {name: any(word in text for word in words) for name, words in _MACHINES.items()}
    problems["an MR linac's magnetic field"] |= beam.source_distance_mm > _MR_LINAC_SOURCE_MM
    problems |= {
        "a beam that is timed, as a cobalt unit's is": item.get("PrimaryDosimeterUnit") == "MINUTE",
        "a beam without an energy": not beam.energy_mv,
        f"photons of {beam.energy_mv:g} MV": not _LEAST_MV <= beam.energy_mv <= _MOST_MV,
        f"the fluence mode {mode}": bool(mode) and not beam.is_unflattened and "SRS" not in mode,
    }
    return _first(problems)


def _accessory(item: Dataset, points: Sequence[Dataset]) -> str:
    wedges = [one.get("WedgePosition") for point in points for one in point.get("WedgePositionSequence", ())]
    has_wedge = item.get("WedgeSequence") or number_in(item, "NumberOfWedges")
    return _first(
        {
            "a wedge": bool(has_wedge) and set(wedges) != {"OUT"},
            "a compensator": bool(item.get("CompensatorSequence") or number_in(item, "NumberOfCompensators")),
            "a cone or another applicator": bool(item.get("ApplicatorSequence")),
        }
    )


def _delivery(points: Sequence[Dataset], beam: Beam) -> str:
    def moves(keyword: str) -> bool:
        return bool(np.ptp(values_of(points, keyword), axis=0).max() > _STILL_MM)

    return _first(
        {
            "a beam without an isocentre": not np.isfinite(beam.isocentre_mm).all(),
            "a beam without a gantry angle": number_in(points[0], "GantryAngle") is None,
            "a beam without monitor units": not beam.meterset > 0,
            "a beam without jaws or leaves": {one.axis for one in beam.banks} != {0, 1}
            and all(one.is_jaws for one in beam.banks),
            _TRAVEL: any(map(moves, ["IsocenterPosition", *_TABLE_POSITIONS])),
            "an energy that changes during a beam": moves("NominalBeamEnergy"),
            "a gantry that is pitched": bool(np.any(values_of(points, "GantryPitchAngle"))),
        }
    )


def _first(problems: dict[str, bool]) -> str:
    return next((name for name, applies in problems.items() if applies), "")
