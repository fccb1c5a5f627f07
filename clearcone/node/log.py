"""The node's log, which names no patient."""

import logging
import traceback
import warnings
from pathlib import Path


def start_log() -> None:
    """The libraries' messages and warnings quote DICOM values, so only the node's own are shown."""
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter(__package__))
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=[handler], force=True)
    logging.getLogger(__package__).setLevel(logging.INFO)
    warnings.simplefilter("ignore")


def where_it_arose(error: BaseException) -> str:
    """What the log says of an error, as its message can quote a patient's data."""
    places = (f"{Path(one.filename).name}:{one.lineno}" for one in traceback.extract_tb(error.__traceback__)[-3:])
    return f"{type(error).__name__} at {', '.join(places)}."
