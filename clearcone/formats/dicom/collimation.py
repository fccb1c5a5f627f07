"""What shapes a beam: jaws and leaves, in the classic form and the enhanced one, and blocks."""

from collections.abc import Sequence

import numpy as np
from pydicom import Dataset, datadict

from clearcone.formats.dicom.control_points import carried, number_in, numbers_in
from clearcone.records.plan import Bank, Block, Floats

_DEVICES, _OPENINGS = "EnhancedRTBeamLimitingDeviceSequence", "EnhancedRTBeamLimitingOpeningSequence"
_AXIS_BY_TYPE = {"X": 0, "ASYMX": 0, "MLCX": 0, "Y": 1, "ASYMY": 1, "MLCY": 1}
_JAW_PAIR, _LEAF_PAIRS = "130330", "130331"  # PS3.16, CID 9540

for _tag, _keyword in ((0x300800A1, _DEVICES), (0x300800A2, _OPENINGS)):
    if not datadict.dictionary_has_tag(_tag):  # they are newer than pydicom 2
        datadict.add_dict_entry(_tag, "SQ", _keyword, _keyword)


class UnmodelledError(Exception):
    """Names a part of the beam that cannot be described."""


def read_banks(beam: Dataset, points: Sequence[Dataset]) -> tuple[Bank, ...]:
    return tuple(_enhanced_banks(beam, points) if beam.get(_DEVICES) else _classic_banks(beam, points))


def _classic_banks(beam: Dataset, points: Sequence[Dataset]) -> list[Bank]:
    """Two layers can share one type, and are then told apart by their numbers of leaves or by their order."""
    devices = [*beam.get("BeamLimitingDeviceSequence", ()), *beam.get("IonBeamLimitingDeviceSequence", ())]
    kinds = [(str(one.RTBeamLimitingDeviceType), int(one.get("NumberOfLeafJawPairs") or 1)) for one in devices]
    stated: list[list[Floats | None]] = [[None] * len(points) for _ in devices]
    for place, point in enumerate(points):
        for one in point.get("BeamLimitingDevicePositionSequence", ()):
            if (positions := numbers_in(one, "LeafJawPositions")) is None:
                continue
            kind = (str(one.RTBeamLimitingDeviceType), len(positions) // 2)
            if kind not in kinds and kind[1] == 1:  # jaws need no description
                devices, kinds, stated = [*devices, one], [*kinds, kind], [*stated, [None] * len(points)]
            free = [row for other, row in zip(kinds, stated, strict=True) if other == kind and row[place] is None]
            if not free:
                raise UnmodelledError(f"leaves ({kind[0]}) whose positions do not match their description")
            free[0][place] = positions
    banks = []
    for device, (name, _), row in zip(devices, kinds, stated, strict=True):
        if (axis := _AXIS_BY_TYPE.get(name.rstrip("12"))) is None:
            raise UnmodelledError(f"a collimator of the type {name}")
        if any(one is not None for one in row):  # a parked device can be described and never placed
            banks.append(_bank(axis, row, numbers_in(device, "LeafPositionBoundaries"), name.startswith("MLC")))
    return banks


def _enhanced_banks(beam: Dataset, points: Sequence[Dataset]) -> list[Bank]:
    banks = []
    for device in beam.get(_DEVICES, ()):
        kind, degrees = device.DeviceTypeCodeSequence[0], number_in(device, "BeamModifierOrientationAngle") or 0
        has_leaves = kind.CodeValue == _LEAF_PAIRS
        if not has_leaves and kind.CodeValue != _JAW_PAIR:
            raise UnmodelledError(f"a collimator of the type {kind.get('CodeMeaning', kind.CodeValue)}")
        if degrees not in ((0,) if has_leaves else (0, 90)):
            raise UnmodelledError(f"an enhanced collimator that is mounted at {degrees:g} degrees")
        row = []
        for point in points:
            own = (one for one in point.get(_OPENINGS, ()) if one.ReferencedDeviceIndex == device.DeviceIndex)
            opening = next(own, Dataset())
            if any(opening.get("RTBeamLimitingDeviceOffset") or ()):
                raise UnmodelledError("a collimator that is offset from the beam's axis")
            row.append(numbers_in(opening, "ParallelRTBeamDelimiterPositions"))
        if all(one is None for one in row):
            raise UnmodelledError("an enhanced collimator without positions")
        leaves = device.ParallelRTBeamDelimiterDeviceSequence[0] if has_leaves else Dataset()
        banks.append(
            _bank(int(degrees == 90), row, numbers_in(leaves, "ParallelRTBeamDelimiterBoundaries"), has_leaves)
        )
    return banks


def _bank(axis: int, stated: list[Floats | None], boundaries_mm: Floats | None, has_leaves: bool) -> Bank:
    positions_mm = np.array(carried(stated)).reshape(len(stated), 2, -1)
    if not np.isfinite(positions_mm).all():
        raise UnmodelledError("jaws or leaves whose positions are no numbers")
    if not has_leaves and positions_mm.shape[2] == 1:
        return Bank(axis, positions_mm)
    if boundaries_mm is None or len(boundaries_mm) != positions_mm.shape[2] + 1:
        raise UnmodelledError("leaves whose boundaries the plan does not state")
    if not (np.diff(boundaries_mm) > 0).all():
        raise UnmodelledError("leaves whose boundaries are out of order")
    return Bank(axis, positions_mm, boundaries_mm)


def read_blocks(beam: Dataset) -> tuple[Block, ...]:
    blocks = []
    for one in (*beam.get("BlockSequence", ()), *beam.get("IonBlockSequence", ())):
        if (corners := numbers_in(one, "BlockData")) is None:
            raise UnmodelledError("a block without an outline")
        blocks.append(Block(corners.reshape(-1, 2), one.BlockType == "APERTURE", number_in(one, "BlockTransmission")))
    if len(blocks) < (number_in(beam, "NumberOfBlocks") or 0):
        raise UnmodelledError("a block without an outline")
    return tuple(blocks)
