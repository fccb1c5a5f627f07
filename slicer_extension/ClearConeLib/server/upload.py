"""A scan on its way to the server, and its session there. Only voxels and their geometry are sent."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ClearConeLib.background import in_thread, start_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.progress import Progress
from ClearConeLib.scene.grid import Grid
from ClearConeLib.scene.volumes import Scan, checksum_of, voxels_of
from ClearConeLib.server.client import Server

_REPORT_SECONDS = 0.1
_NRRD_TYPES = {"float32": "float", "float64": "double"}  # the integers have numpy's names


def nrrd_header(grid: Grid, dtype: np.dtype[Any]) -> bytes:
    *axes, origin = (f"({','.join(map(repr, column))})" for column in grid.ijk_to_lps[:3].T.tolist())
    lines = [
        "NRRD0004",
        f"type: {_NRRD_TYPES.get(dtype.name, dtype.name)}",
        "dimension: 3",
        f"sizes: {' '.join(map(str, grid.shape[::-1]))}",
        "space: left-posterior-superior",
        f"space directions: {' '.join(axes)}",
        f"space origin: {origin}",
        "endian: little",
        "encoding: raw",
    ]
    return ("\n".join(lines) + "\n\n").encode()


class Upload:
    def __init__(self, server: Server, scan: Scan) -> None:
        self._edited = ExplainedError(f"“{scan.node.GetName()}” was edited in the meantime. Try again.")
        if Scan.of(scan.node).checksum != scan.checksum:
            raise self._edited
        self.scan, self._server = scan, server
        self._share_sent, self._is_ended = 0.0, False
        self._reply = start_thread(self._send, voxels_of(scan.node))

    @property
    def is_sending(self) -> bool:
        return not self._reply.done()

    @property
    def is_usable(self) -> bool:
        return not self._is_ended and (self.is_sending or not self._reply.exception())

    async def session(self, progress: Progress) -> str:
        while self.is_sending:
            progress.report("Sending the scan", self._share_sent)
            await in_thread(wait, [self._reply], _REPORT_SECONDS)
        reply = self._reply.result()
        if reply["session_info"]["slice_axis"] != self.scan.grid.slice_axis:
            raise ExplainedError("The scan is tilted by 45°, so it has no axial slices. Resample it first.")
        return reply["session_id"]

    def end(self) -> None:
        """Stop sending, or have the server forget the scan."""
        self._is_ended = True
        start_thread(lambda: self._server.end_session(self._reply.result()["session_id"]))

    def _send(self, voxels: NDArray[Any]) -> dict[str, Any]:
        header = nrrd_header(self.scan.grid, voxels.dtype)
        return self._server.upload(self._pieces(header, voxels), len(header) + voxels.nbytes)

    def _pieces(self, header: bytes, voxels: NDArray[Any]) -> Iterator[bytes]:
        yield header
        for count, section in enumerate(voxels, 1):
            if self._is_ended:
                raise ExplainedError("The upload was cancelled.")
            yield section.tobytes()
            self._share_sent = count / len(voxels)
        if checksum_of(voxels, self.scan.grid) != self.scan.checksum:  # the server drops what has no proper end
            raise self._edited
