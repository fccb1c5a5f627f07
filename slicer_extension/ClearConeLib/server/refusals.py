"""What the server says is wrong, in the panel's words. Its own advice names the command's options."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from ClearConeLib.errors import (
    DIFFERENT_PATIENTS,
    SEVERAL_SERIES,
    ExplainedError,
    GoneError,
    UnreachableError,
)

_ADVICE_BY_CODE = {
    "not_hu": "If it is a CBCT stored with an offset, state the right one as “HU offset” under Advanced.",
    "ct_not_hu": "If it is stored with an offset, subtract that from it, as with Simple Filters' ShiftScale.",
    "registration_folded": "Try a rigid registration.",
    "too_thin_to_register": "Choose “As they lie”.",
    DIFFERENT_PATIENTS: "If they are one patient's, as anonymised scans can be, tick “Same patient”.",
    SEVERAL_SERIES: "Choose the plan or the planning CT under Options, and press “Review” again.",
}
_OPTIONS = {"--match-bones": "Match the bones", "--same-patient": "Same patient", "--ct-series": "Planning CT"}


def refusal(status: int, content: bytes) -> ExplainedError:
    if status < HTTPStatus.BAD_REQUEST:
        return UnreachableError("The address redirects to another, which is not followed. Enter the server's own.")
    if status == HTTPStatus.UNAUTHORIZED:
        return UnreachableError("The server refused the token. Enter the one that it was started with.")
    kinds: dict[int, type[ExplainedError]] = {HTTPStatus.FORBIDDEN: UnreachableError, HTTPStatus.NOT_FOUND: GoneError}
    kind = kinds.get(status, ExplainedError)
    try:
        reply = json.loads(content)
        return explained(kind, str(reply["detail"]), reply)
    except (ValueError, KeyError, TypeError):
        return kind(f"The server failed with status {status}. Its log has the cause.")


def explained(kind: type[ExplainedError], text: str, reply: Mapping[str, Any]) -> ExplainedError:
    code = reply.get("code") or ""
    return kind(f"{reply['cause']} {_ADVICE_BY_CODE[code]}" if code in _ADVICE_BY_CODE else text, code)


def in_panel_words(text: str) -> str:
    """For a review, in which the server knows a file only by a number."""
    text = re.sub(r"upload-\d+", "(one of the files)", text)
    for option, label in _OPTIONS.items():
        text = text.replace(option, f"“{label}” under Options")
    return text
