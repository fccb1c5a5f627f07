"""Which server is used, what it offers, and whether it answers."""

from __future__ import annotations

from collections.abc import Callable

from ClearConeLib.background import Lane, in_thread
from ClearConeLib.errors import ExplainedError, UnreachableError
from ClearConeLib.server.client import Server
from ClearConeLib.server.settings import Catalogue


class Connection:
    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self.server = Server()
        self.catalogue: Catalogue | None = None
        self.problem = ""
        self.lane = Lane(on_error)

    def open(self, server: Server) -> None:
        if server != self.server:
            self.server, self.catalogue = server, None
        self.lane.start(self._greet())

    async def ready(self) -> Catalogue:
        """A server that was away may have come back with other models."""
        if self.problem or not self.catalogue:
            await self._greet()
        if self.problem or not self.catalogue:
            raise UnreachableError(self.problem)
        return self.catalogue

    async def _greet(self) -> None:
        try:
            self.catalogue, self.problem = Catalogue.of(await in_thread(self.server.info)), ""
        except ExplainedError as error:
            self.problem = str(error)
