"""Keeps patients out of the log, which any client can fetch."""

import logging
import re
import warnings

# These quote file names, which often hold a patient's, or DICOM values.
_TALKATIVE = (
    "monailabel.datastore",
    "monailabel.endpoints.datastore",
    "dicomweb_client",
    "pydicom",
    "filelock",
    "watchdog",
)
_ROUTE = re.compile(r"/(session|datastore|infer|train|info|logs|auth|docs)?")


def keep_patients_out() -> None:
    """It works on each record as it is made, so it holds under any configuration of handlers."""
    make_record = logging.getLogRecordFactory()
    logging.setLogRecordFactory(lambda *words, **options: _discreet(make_record(*words, **options)))
    warnings.filterwarnings("ignore", module="pydicom")
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)


def _discreet(record: logging.LogRecord) -> logging.LogRecord:
    if record.name == "uvicorn.access" and isinstance(record.args, tuple):
        # The rest of an address names a study, or a session, whose ID is all that it takes to read the volume.
        client, method, address, *rest = record.args
        route = _ROUTE.match(str(address))
        record.args = (client, method, route[0] if route else "", *rest)
    elif str(record.name).startswith(_TALKATIVE):
        record.msg, record.args, record.exc_info = "The message is withheld, as it may name a patient.", (), None
    return record
