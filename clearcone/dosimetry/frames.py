"""From the collimator's coordinates to the patient's, by IEC 61217."""

import numpy as np
from scipy.spatial.transform import Rotation

from clearcone.records.header import ORIENTATION_BY_POSITION
from clearcone.records.plan import Floats

_LPS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}


def collimator_axes(angles_degrees: Floats, patient_position: str) -> Floats:
    """The collimator's X, Y and Z as columns, in LPS. Z points from the isocentre to the source.

    The angles are the gantry's, collimator's, couch's, pitch and roll, for one moment or in rows for several.
    """
    right, down, to_gantry = (np.array(_LPS[way], float) for way in ORIENTATION_BY_POSITION[patient_position])
    table_axes = np.stack([right, to_gantry, -down], 1)
    head = Rotation.from_euler("YZ", np.array(angles_degrees[..., :2]), degrees=True)
    table = Rotation.from_euler("ZXY", np.array(angles_degrees[..., 2:]), degrees=True)
    return table_axes @ (table.inv() * head).as_matrix()


def down_of(patient_position: str) -> tuple[int, int, int]:
    """Where the couch is, in LPS."""
    return _LPS[ORIENTATION_BY_POSITION[patient_position][1]]
