"""The uploads that the server holds."""

import math
import secrets
import threading
from typing import TypeVar

from cachetools import TTLCache

from clearcone.errors import Code, InputError
from clearcone.server.held import Held

MOST_SESSIONS = 16
_BYTES_PER_SESSION = 512 * 2**20  # a larger volume counts as several
AnyHeld = TypeVar("AnyHeld", bound=Held)


class _ClosingCache(TTLCache[str, Held]):
    """A session that is dropped for any reason takes its jobs with it."""

    def popitem(self) -> tuple[str, Held]:
        session_id, session = super().popitem()
        session.close()
        return session_id, session

    def expire(self, time: float | None = None) -> list[tuple[str, Held]]:
        expired = super().expire(time)
        for _, session in expired:
            session.close()
        return expired


def _places_taken(session: Held) -> int:
    return math.ceil(session.memory_bytes / _BYTES_PER_SESSION)


class Sessions:
    """A session ends when it has been idle for too long, or is the least recently used of too many."""

    def __init__(self, idle_seconds: float) -> None:
        self._sessions = _ClosingCache(MOST_SESSIONS, idle_seconds, getsizeof=_places_taken)
        self._lock = threading.RLock()

    def add(self, session: Held) -> str:
        session_id = secrets.token_hex(16)
        with self._lock:
            self._sessions[session_id] = session
        return session_id

    def __contains__(self, session_id: str) -> bool:
        with self._lock:
            return session_id in self._sessions

    def get(self, session_id: str) -> Held:
        with self._lock:
            if not (session := self._sessions.get(session_id)):
                raise InputError("The session is unknown or has expired. Upload the volume again.", Code.NOT_FOUND)
            self._sessions[session_id] = session  # starts its idle time anew
            return session

    def get_as(self, kind: type[AnyHeld], session_id: str) -> AnyHeld:
        if not isinstance(session := self.get(session_id), kind):
            raise InputError(f"The session holds a {session.WHAT}, and this needs a {kind.WHAT}.")
        return session

    def remove(self, session_id: str) -> Held:
        with self._lock:
            session = self.get(session_id)
            del self._sessions[session_id]
        session.close()
        return session

    def remove_expired(self) -> None:
        with self._lock:
            self._sessions.expire()
