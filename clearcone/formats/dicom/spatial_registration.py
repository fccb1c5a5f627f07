"""REG objects: how a treatment machine says where the patient was moved to."""

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from pydicom import Dataset

from clearcone.errors import Code, InputError
from clearcone.formats.dicom.export_folder import DicomObject
from clearcone.formats.dicom.objects import referenced_uids
from clearcone.formats.dicom.series import Series
from clearcone.records.course import PlacedBy, Placement

Matrix = NDArray[np.float64]

_RIGID_WITHIN, _SAME_WITHIN_MM = 2e-3, 1.0


def placement_of(cbct: Series, ct: Series, registrations: list[DicomObject], plan_uid: str) -> Placement:
    """By its REG object, else by a shared frame of reference. Otherwise it is left to a rigid match."""
    shares_frame = cbct.header.frame_of_reference_uid == ct.header.frame_of_reference_uid != ""
    found = {one: matrix for one in registrations if (matrix := _between(one, cbct, ct, shares_frame)) is not None}
    if not found and shares_frame:
        return Placement(PlacedBy.FRAME_OF_REFERENCE, sitk.Transform())
    if not found:
        return Placement(PlacedBy.RIGID_MATCH)

    def rank(one: DicomObject) -> tuple[bool, ...]:
        """Varian labels the match that moved the couch, and names the plan in its description."""
        is_online = "ONLINE" in str(one.file.get("ContentLabel", "")).upper()
        return lists_slices_of(one, cbct), is_online, one.file.get("ContentDescription") == plan_uid

    best = max(map(rank, found))
    rivals = [one for one in found if rank(one) == best]
    newest = max(rivals, key=lambda one: one.date_and_time("Content"))
    matrix, named = found[newest], str(newest.file.get("ContentDescription") or "")
    corner = [*map(float, cbct.files[0].get("ImagePositionPatient", (0, 0, 0))), 1]
    apart_mm = max(np.linalg.norm((found[one] - matrix) @ corner) for one in rivals)
    doubt = f"{len(rivals)} REG objects place this CBCT up to {apart_mm:.0f} mm apart, and the newest was used."
    transform = sitk.AffineTransform(matrix[:3, :3].ravel().tolist(), matrix[:3, 3].tolist())
    return Placement(PlacedBy.REGISTRATION_OBJECT, transform, doubt if apart_mm > _SAME_WITHIN_MM else "", named)


def slices_in(registration: DicomObject) -> list[list[str]]:
    """The UIDs of the slices that it lists, for each of its scans."""
    return [referenced_uids(part, "ReferencedImageSequence") for part in _parts(registration)]


def lists_slices_of(registration: DicomObject, scan: Series) -> bool:
    return any(_shows(part, scan) for part in _parts(registration))


def frames_in(registration: DicomObject) -> set[str]:
    """The UIDs of the frames of reference that it ties together."""
    return {str(one.get("FrameOfReferenceUID") or "") for one in (registration.file, *_parts(registration))} - {""}


def _parts(registration: DicomObject) -> list[Dataset]:
    return list(registration.file.get("RegistrationSequence") or ())


def _between(registration: DicomObject, cbct: Series, ct: Series, shares_frame: bool) -> Matrix | None:
    """From the CBCT's frame to the CT's. Each item leads to the object's own frame, which may be either."""
    parts = _parts(registration)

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
