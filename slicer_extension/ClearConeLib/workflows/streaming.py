"""The whole volume, slice by slice from the one in view outwards."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import slicer

from ClearConeLib.progress import Progress
from ClearConeLib.scene.scratch import ScratchVolume
from ClearConeLib.scene.volumes import AIR_HU, load_volume, voxels_of
from ClearConeLib.server.remote import Remote
from ClearConeLib.server.settings import Settings
from ClearConeLib.workflows.results import SCT_KIND, Record, Result

_BATCH_SLICES = 4  # a slider move waits for the batch under way


class Stream:
    """The slices gather in a scratch volume. A node that can be saved exists only once all of them are there."""

    def __init__(self, remote: Remote, settings: Settings) -> None:
        self._remote, self.settings = remote, settings
        self.volume = ScratchVolume(remote.cbct.node)

    async def run(self, focus: Callable[[], int], server_version: str, progress: Progress) -> Result:
        cbct, settings = self._remote.cbct, self.settings
        missing = list(range(cbct.grid.slice_count))
        progress.report("Registering the planning CT" if settings.is_anchored else "Correcting the shading")
        try:
            while missing:
                nearest = sorted(missing, key=lambda index: abs(index - focus()))
                indices = nearest[: _BATCH_SLICES if self.volume.node else 1]
                reply = await self._remote.slices(settings, indices, "sct", progress)
                if not self.volume.node:
                    await self.volume.load("UNFINISHED", np.broadcast_to(np.int16(AIR_HU), cbct.grid.shape), cbct.grid)
                cbct.grid.by_slice(voxels_of(self.volume.node))[indices] = cbct.grid.by_slice(reply.voxels)
                slicer.util.arrayFromVolumeModified(self.volume.node)
                missing = nearest[len(indices) :]
                done = cbct.grid.slice_count - len(missing)
                progress.report(f"Slice {done} of {cbct.grid.slice_count}", done / cbct.grid.slice_count)
            record = Record(
                cbct.checksum,
                model=settings.model,
                values=dict(settings.values),
                server_version=server_version,
                hu_offset=reply.scale.hu_offset,
                notes=reply.scale.notes,
            )
            node = await load_volume(f"sCT ({settings.in_ascii})", voxels_of(self.volume.node), cbct.grid)
            return Result.add(node, SCT_KIND, cbct, record, settings.style_ct)
        finally:
            self.volume.remove()
