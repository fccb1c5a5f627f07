"""Which server is used, what it offers, and whether it answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ClearConeLib.background import Lane, in_thread, pause
from ClearConeLib.errors import ExplainedError, SilentError, UnreachableError
from ClearConeLib.server.client import Server
from ClearConeLib.server.local import LocalServer
from ClearConeLib.server.settings import Catalogue

_KNOCK_SECONDS = 0.3


class Connection:
    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.server = Server()
        self.catalogue: Catalogue | None = None
        self.failure: ExplainedError | None = None
        self.is_starting = False
        self.lane = Lane(on_error)
        self._local: LocalServer | None = None

    @property
    def problem(self) -> str:
        return str(self.failure or "")

    @property
    def can_start_server(self) -> bool:
        return isinstance(self.failure, SilentError) and self.server.is_plain_local and not self.is_starting

    def open(self, server: Server) -> None:
        if server != self.server:
            self.server, self.catalogue, self.failure = server, None, None
        self.lane.start(self._greet())

    def start_server(self, program: str, site_file: str, environment: Mapping[str, str]) -> None:
        self.stop_server()
        self._local = LocalServer(self.server, program, site_file, environment)
        self.lane.start(self._wait_for(self._local))

    def stop_server(self) -> None:
        """Only one that was started here."""
        self.lane.cancel()
        local, self._local = self._local, None
        if local:
            local.stop()

    async def ready(self) -> Catalogue:
        """A server that was away may have come back with other models."""
        while self.is_starting:
            await pause(_KNOCK_SECONDS)
        if self.failure or not self.catalogue:
            await self._greet()
        if self.failure or not self.catalogue:
            raise self.failure or UnreachableError("The server does not answer.")
        return self.catalogue

    async def _greet(self) -> None:
        try:
            self.catalogue, self.failure = Catalogue.of(await in_thread(self.server.info)), None
        except ExplainedError as error:
            self.failure = error

    async def _wait_for(self, local: LocalServer) -> None:
        self.is_starting = True
        try:
            while isinstance(self.failure, SilentError):
                await pause(_KNOCK_SECONDS)
                local.check_is_running()
                await self._greet()
        finally:
            self.is_starting = False
