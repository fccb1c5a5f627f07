"""A course for the self-test: a water cylinder with a target and one field, which is thinner on its only CBCT."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid

from ClearConeLib.scene.volumes import AIR_HU

PATIENT_ID, LOST_MM = "SELF-TEST", 8
SHAPE, SPACING_MM = (16, 96, 96), 3.0
_BODY_MM, _TARGET_MM, _ROD_MM = (120, 90), 20, 10  # radii; a round body would pass for the field of view
_CUPPING_HU, _NOISE_HU, _BONE_HU = 150, 20, 700
_CENTRE_MM = (np.array(SHAPE[::-1]) - 1) * SPACING_MM / 2
_RODS_MM = ((0, 60, 0), (-55, -20, 9), (50, 25, -12))  # from the centre; their ends give a registration its hold


def drawn_scan(*, is_cbct: bool, lost_mm: float = 0) -> NDArray[np.int16]:
    z, y, x = (np.indices(SHAPE).T * SPACING_MM - _CENTRE_MM[::-1]).T
    depth = 1 - (x / (_BODY_MM[0] - lost_mm)) ** 2 - (y / (_BODY_MM[1] - lost_mm)) ** 2
    hu = np.where(depth > 0, -_CUPPING_HU * depth * is_cbct, AIR_HU)
    for rod_x, rod_y, rod_z in _RODS_MM:
        hu += _BONE_HU * ((np.hypot(x - rod_x, y - rod_y) < _ROD_MM) & (np.abs(z - rod_z) < _ROD_MM))
    return np.random.default_rng(0).normal(hu, _NOISE_HU * is_cbct).astype(np.int16)


def write_course(folder: Path) -> None:
    shared = {"PatientName": "Cylinder^Drawn", "PatientID": PATIENT_ID, "PatientPosition": "HFS", "Modality": "CT"}
    shared.update((keyword, uid.generate_uid()) for keyword in ("StudyInstanceUID", "FrameOfReferenceUID"))
    _write_scan(folder, drawn_scan(is_cbct=False), **shared, SeriesDate="20250303", ScanOptions="HELICAL")
    _write_scan(folder, drawn_scan(is_cbct=True, lost_mm=LOST_MM), **shared, SeriesDate="20250310", ScanOptions="CBCT")
    structures = {**shared, **_structures(shared["FrameOfReferenceUID"]), "Modality": "RTSTRUCT"}
    drawn = _item(ReferencedSOPInstanceUID=_write(folder, uid.RTStructureSetStorage, **structures))
    _write(
        folder, uid.RTPlanStorage, **{**shared, **_plan(), "Modality": "RTPLAN"}, ReferencedStructureSetSequence=[drawn]
    )


def _write_scan(folder: Path, hu: NDArray[np.int16], **attributes: Any) -> None:
    attributes.update(SeriesInstanceUID=uid.generate_uid(), ImageOrientationPatient=[1, 0, 0, 0, 1, 0])
    attributes.update(
        Rows=SHAPE[1], Columns=SHAPE[2], PixelSpacing=[SPACING_MM] * 2, RescaleIntercept=0, RescaleSlope=1
    )
    attributes.update(BitsAllocated=16, BitsStored=16, HighBit=15, PixelRepresentation=1, SamplesPerPixel=1)
    for number, section in enumerate(hu):
        own = {"ImagePositionPatient": [0, 0, number * SPACING_MM], "PixelData": section.astype("<i2").tobytes()}
        _write(folder, uid.CTImageStorage, **attributes, **own, PhotometricInterpretation="MONOCHROME2")


def _structures(frame_uid: str) -> dict[str, Any]:
    x, y, z = _CENTRE_MM.tolist()
    square = [(x + across * _TARGET_MM, y + down * _TARGET_MM) for across, down in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    heights_mm = [number * SPACING_MM for number in range(SHAPE[0]) if abs(number * SPACING_MM - z) < _ROD_MM]
    contours = [
        _item(
            ContourGeometricType="CLOSED_PLANAR", ContourData=[mm for corner in square for mm in (*corner, height_mm)]
        )
        for height_mm in heights_mm
    ]
    return {
        "StructureSetROISequence": [_item(ROINumber=1, ROIName="PTV", ReferencedFrameOfReferenceUID=frame_uid)],
        "ROIContourSequence": [_item(ReferencedROINumber=1, ROIDisplayColor=[255, 0, 0], ContourSequence=contours)],
        "RTROIObservationsSequence": [_item(ReferencedROINumber=1, RTROIInterpretedType="PTV")],
    }


def _plan() -> dict[str, Any]:
    jaws = [_item(RTBeamLimitingDeviceType=axis, NumberOfLeafJawPairs=1) for axis in "XY"]
    openings = [_item(RTBeamLimitingDeviceType="X", LeafJawPositions=[-25, 25])]
    openings += [_item(RTBeamLimitingDeviceType="Y", LeafJawPositions=[-15, 15])]
    first = _item(CumulativeMetersetWeight=0, GantryAngle=0, NominalBeamEnergy=6, IsocenterPosition=_CENTRE_MM.tolist())
    first.BeamLimitingDevicePositionSequence = openings
    beam = _item(BeamNumber=1, RadiationType="PHOTON", BeamLimitingDeviceSequence=jaws)
    beam.ControlPointSequence = [first, _item(CumulativeMetersetWeight=1)]
    group = _item(NumberOfFractionsPlanned=5, ReferencedBeamSequence=[_item(ReferencedBeamNumber=1, BeamMeterset=250)])
    return {
        "RTPlanLabel": "One field",
        "BeamSequence": [beam],
        "FractionGroupSequence": [group],
        "PatientSetupSequence": [_item(PatientPosition="HFS")],
    }


def _item(**attributes: Any) -> pydicom.Dataset:
    item = pydicom.Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _write(folder: Path, class_uid: str, **attributes: Any) -> str:
    file = _item(**{"SeriesInstanceUID": uid.generate_uid(), **attributes}, SOPClassUID=class_uid)
    file.SOPInstanceUID, file.preamble, file.file_meta = (
        uid.generate_uid(),
        bytes(128),
        pydicom.dataset.FileMetaDataset(),
    )
    file.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    file.is_little_endian, file.is_implicit_VR = True, False  # pydicom 2 does not take them from the syntax
    file.save_as(folder / f"{file.SOPInstanceUID}.dcm")
    return str(file.SOPInstanceUID)
