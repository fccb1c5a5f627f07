"""Failures that one sentence explains."""

import logging

DIFFERENT_PATIENTS, SEVERAL_SERIES = "different_patients", "several_series"


class ExplainedError(Exception):
    """Its text is for the user. `code` is the server's name for its kind."""

    def __init__(self, text: str, code: str = "") -> None:
        super().__init__(text)
        self.code = code


class UnreachableError(ExplainedError):
    """The server does not answer, or does not let this client in."""


class SilentError(UnreachableError):
    """Nothing answers at the address."""


class GoneError(ExplainedError):
    """The server does not have what was asked for. A restart or an idle hour takes its uploads."""


def explain(error: Exception) -> str:
    if isinstance(error, ExplainedError):
        return str(error)
    logging.getLogger("ClearCone").error("ClearCone failed.", exc_info=error)
    return "Something unforeseen went wrong. Slicer's error log has the cause."
