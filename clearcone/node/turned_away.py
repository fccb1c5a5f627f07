"""The callers who did not get in. What they wanted to send is missing, so the worklist names them."""

import threading
from contextlib import suppress
from datetime import datetime, timedelta

from pydantic import BaseModel, ValidationError

from clearcone.config import write_json
from clearcone.node.store import NodeStore

MOST_CALLERS = 10
_SHOWN_FOR = timedelta(days=7)


class TurnedAway(BaseModel):
    address: str
    title: str  # nothing if it did not get as far as stating one
    cause: str
    at: datetime


class _Stored(BaseModel):
    callers: list[TurnedAway]


def turned_away_from(store: NodeStore) -> list[TurnedAway]:
    """The latest first."""
    try:
        callers = _Stored.model_validate_json(store.turned_away.read_bytes()).callers
    except (FileNotFoundError, ValidationError):
        return []
    return [one for one in callers if datetime.now() - one.at < _SHOWN_FOR]


class DoorBook:
    """Keeps that list for all of the receiver's threads."""

    def __init__(self, store: NodeStore) -> None:
        self._store, self._writing = store, threading.Lock()

    def turn_away(self, address: str, title: str, cause: str) -> None:
        self._replace(address, {title}, [TurnedAway(address=address, title=title, cause=cause, at=datetime.now())])

    def let_in(self, address: str, title: str) -> None:
        self._replace(address, {title, ""}, [])

    def _replace(self, address: str, titles: set[str], new: list[TurnedAway]) -> None:
        with self._writing, suppress(OSError):  # a full disk has a notice of its own
            before = turned_away_from(self._store)
            callers = new + [one for one in before if not (one.address == address and one.title in titles)]
            if callers != before:
                write_json(self._store.turned_away, _Stored(callers=callers[:MOST_CALLERS]).model_dump(mode="json"))
