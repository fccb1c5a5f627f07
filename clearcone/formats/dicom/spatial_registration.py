"""REG objects: how a treatment machine says where the patient was moved to."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.uid import SpatialRegistrationStorage

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.export_folder import DicomObject, referenced_uids
from clearcone.formats.dicom.objects import Images, decimals, item, object_attributes, save
from clearcone.formats.dicom.series import Series
from clearcone.records.course import PlacedBy, Placement

Matrix = NDArray[np.float64]

_RIGID_WITHIN, _SAME_WITHIN_MM = 2e-3, 1.0
_IDENTITY, _ALIGNED = ("125021", "Frame of Reference Identity"), ("125024", "Image Content-based Alignment")


def placement_of(cbct: Series, ct: Series, registrations: list[DicomObject], plan_uid: str) -> Placement:
    """By its REG object, else by a shared frame of reference. Otherwise it is left to a rigid match."""
    shares_frame = cbct.header.frame_of_reference_uid == ct.header.frame_of_reference_uid != ""
    found = {one: matrix for one in registrations if (matrix := _between(one, cbct, ct, shares_frame)) is not None}
    if not found:
        return (
            Placement(PlacedBy.FRAME_OF_REFERENCE, sitk.Transform())
            if shares_frame
            else Placement(PlacedBy.RIGID_MATCH)
        )

    def rank(one: DicomObject) -> tuple[bool, ...]:
        """Varian labels the match that moved the couch, and names the plan in its description."""
        names_images = any(_shows(part, cbct) for part in one.file.RegistrationSequence)
        is_online = "ONLINE" in str(one.file.get("ContentLabel", "")).upper()
        return names_images, is_online, one.file.get("ContentDescription") == plan_uid

    best = max(map(rank, found))
    rivals = [one for one in found if rank(one) == best]
    newest = max(rivals, key=lambda one: [one.file.get(f"Content{part}") or "" for part in ("Date", "Time")])
    matrix, named = found[newest], str(newest.file.get("ContentDescription") or "")
    corner = [*map(float, cbct.files[0].get("ImagePositionPatient", (0, 0, 0))), 1]
    apart_mm = max(np.linalg.norm((found[one] - matrix) @ corner) for one in rivals)
    doubt = f"{len(rivals)} REG objects place this CBCT up to {apart_mm:.0f} mm apart, and the newest was used."
    transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    return Placement(PlacedBy.REGISTRATION_OBJECT, transform, doubt if apart_mm > _SAME_WITHIN_MM else "", named)


def _between(registration: DicomObject, cbct: Series, ct: Series, shares_frame: bool) -> Matrix | None:
    """From the CBCT's frame to the CT's. Each item leads to the object's own frame, which may be either."""
    parts = registration.file.get("RegistrationSequence") or []

    def part_for(series: Series) -> Dataset | None:
        frame = series.header.frame_of_reference_uid
        in_frame = (one for one in parts if not shares_frame and one.get("FrameOfReferenceUID") == frame)
        return next((one for one in parts if _shows(one, series)), next(in_frame, None))

    moved, fixed = part_for(cbct), part_for(ct)
    own_frame = registration.header.frame_of_reference_uid
    is_cbcts, is_cts = (own_frame == one.header.frame_of_reference_uid for one in (cbct, ct))
    if moved is fixed or (moved is None and (shares_frame or not is_cbcts)) or (fixed is None and not is_cts):
        return None
    try:
        matrix = np.linalg.inv(_matrix(fixed)) @ _matrix(moved)
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"Its REG object {registration.path.name} is damaged.", Code.DAMAGED_FILE) from error
    turn = matrix[:3, :3]
    if not (np.allclose(turn @ turn.T, np.eye(3), atol=_RIGID_WITHIN) and np.linalg.det(matrix) > 0):
        raise InputError(f"Its REG object {registration.path.name} is not rigid, so it is no set-up of a patient.")
    return matrix


def _shows(part: Dataset, series: Series) -> bool:
    return not set(series.image_uids).isdisjoint(referenced_uids(part, "ReferencedImageSequence"))


def _matrix(part: Dataset | None) -> Matrix:
    """The first of several is applied first. An object may leave out the item for its own frame."""
    matrix = np.eye(4)
    for step in [] if part is None else part.MatrixRegistrationSequence[0].MatrixSequence:
        matrix = np.array(step.FrameOfReferenceTransformationMatrix, float).reshape(4, 4) @ matrix
    return matrix


def write_spatial_registration(
    fixed: Images, moved: Images, transform: sitk.Transform, path: Path, description: str, label: str
) -> None:
    """`transform` is rigid, from `moved` to `fixed`. The object lies in the study and frame of `fixed`."""
    origin_mm, *ends_mm = (np.array(transform.TransformPoint(point)) for point in np.eye(4)[:, 1:].tolist())
    matrix = np.eye(4)
    matrix[:3] = np.transpose([*(end_mm - origin_mm for end_mm in ends_mm), origin_mm]).round(10)
    attributes = object_attributes(fixed.header, SpatialRegistrationStorage, "REG", description)
    attributes |= {
        "ContentDate": attributes["SeriesDate"],
        "ContentTime": attributes["SeriesTime"],
        "ContentLabel": label,
        "ContentDescription": attributes["SeriesDescription"],
        "ContentCreatorName": "",
        "Laterality": None,
        "RegistrationSequence": [_part(fixed, np.eye(4), _IDENTITY), _part(moved, matrix, _ALIGNED)],
    }
    for images in (fixed, moved):
        series = item(SeriesInstanceUID=images.header.series_uid, ReferencedInstanceSequence=images.references)
        if images.header.study_uid == fixed.header.study_uid:
            attributes.setdefault("ReferencedSeriesSequence", []).append(series)
        else:
            study = item(StudyInstanceUID=images.header.study_uid, ReferencedSeriesSequence=[series])
            attributes["StudiesContainingOtherReferencedInstancesSequence"] = [study]
    save(attributes, path)


def _part(images: Images, matrix: Matrix, method: tuple[str, str]) -> Dataset:
    step = item(
        FrameOfReferenceTransformationMatrixType="RIGID", FrameOfReferenceTransformationMatrix=decimals(matrix.ravel())
    )
    code = item(CodeValue=method[0], CodingSchemeDesignator="DCM", CodeMeaning=method[1])
    return item(
        FrameOfReferenceUID=images.header.frame_of_reference_uid,
        ReferencedImageSequence=images.references,
        MatrixRegistrationSequence=[item(MatrixSequence=[step], RegistrationTypeCodeSequence=[code])],
    )
