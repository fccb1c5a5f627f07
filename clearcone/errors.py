"""The error that every door shows to its user."""

from enum import StrEnum


class Code(StrEnum):
    """The kind of an error, for programs. The values are public, and stay when a message is reworded."""

    BAD_INPUT = "bad_input"
    BAD_SETTING = "bad_setting"
    NOT_FOUND = "not_found"
    OUTPUT_EXISTS = "output_exists"
    DAMAGED_FILE = "damaged_file"
    SEVERAL_SERIES = "several_series"
    NOT_HU = "not_hu"
    CT_NOT_HU = "ct_not_hu"
    DIFFERENT_PATIENTS = "different_patients"
    WRONG_KIND_OF_SCAN = "wrong_kind_of_scan"
    TOO_THIN_TO_REGISTER = "too_thin_to_register"
    REGISTRATION_FOLDED = "registration_folded"
    REGISTRATION_FAILED = "registration_failed"
    OUT_OF_MEMORY = "out_of_memory"


class InputError(ValueError):
    """Something the user gave cannot be used.

    `cause` holds for every door. `advice` names the command's options, so a door with other controls gives its own.
    """

    def __init__(self, cause: str, code: Code = Code.BAD_INPUT, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}".strip())
        self.cause, self.code = cause, code


def explained(error: BaseException) -> InputError:
    """Any failure, as a user is told of it."""
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):  # the latter is torch's
        cause = "There is not enough free memory for this scan. Close other work, or crop the scan."
        return InputError(cause, Code.OUT_OF_MEMORY)
    return error if isinstance(error, InputError) else InputError(str(error))
