"""Finished volumes. Each is a new node, and carries a record of what it was made from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray

from ClearConeLib.background import in_thread
from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.parameters import from_text, to_text
from ClearConeLib.scene.volumes import SOURCE_ROLE, WINDOWS_HU, Node, Scan, set_window, voxels_of
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.settings import Settings

KIND_ATTRIBUTE, SCT_KIND = "ClearCone.Kind", "sCT"
_RECORD_ATTRIBUTE, _STYLE_ROLE = "ClearCone.Record", "ClearCone.StyleCT"
_EQUAL_MEAN_HU, _EQUAL_MOST_HU, _EQUAL_OUTLIER_SHARE = 1, 10, 0.001  # ClearCone's definition of equal results


@dataclass(frozen=True)
class Record:
    """Saved with scenes, under the rules in `parameters`."""

    cbct_checksum: int
    checksum: int = 0
    model: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    server_version: str = ""
    hu_offset: float = 0.0  # what was taken off the CBCT's values
    notes: list[str] = field(default_factory=list)
    findings: list[dict[str, Any]] | None = None  # None until it is inspected
    registration: str = ""  # of the planning CT that went into it


@dataclass(frozen=True)
class Result:
    node: Node
    record: Record

    @classmethod
    def of(cls, node: Node) -> Result | None:
        record = from_text(Record, node.GetAttribute(_RECORD_ATTRIBUTE)) if node else None
        return cls(node, record) if record else None

    @classmethod
    def add(cls, node: Node, kind: str, cbct: Scan, record: Record, style_ct: Node = None) -> Result:
        node.SetAttribute(KIND_ATTRIBUTE, kind)
        result = cls(node, record).amended(checksum=Scan.of(node).checksum)
        add_beside(node, cbct.node)
        set_window(node, *WINDOWS_HU["soft_tissue"])
        node.SetNodeReferenceID(_STYLE_ROLE, style_ct.GetID() if style_ct else None)
        return result

    @property
    def cbct(self) -> Node:
        return self.node.GetNodeReference(SOURCE_ROLE)

    @property
    def settings(self) -> Settings:
        return Settings(self.record.model, self.record.values, self.node.GetNodeReference(_STYLE_ROLE))

    def amended(self, **changes: Any) -> Result:
        record = replace(self.record, **changes)
        self.node.SetAttribute(_RECORD_ATTRIBUTE, to_text(record))
        return Result(self.node, record)

    def fault(self, cbct: Scan, *, on_its_grid: bool = True) -> str:
        """Why this is no longer what its record says, or nothing."""
        if self.cbct is not cbct.node or self.record.cbct_checksum != cbct.checksum:
            return "The CBCT has changed since this synthetic CT was made. Make it again."
        if self.node.GetImageData() is None or (scan := Scan.of(self.node)).checksum != self.record.checksum:
            return "This synthetic CT has been edited. Make it again."
        if on_its_grid and scan.grid != cbct.grid:
            return "This synthetic CT no longer lies on the CBCT. Make it again."
        return ""

    async def check_is_in(self, archive: Archive) -> None:
        """The server works a volume out anew for each task. Its figures and files hold only if that is this one."""
        served, _ = await in_thread(archive.volume, "sct.nii.gz")
        if not await in_thread(_are_equal, served, voxels_of(self.node)):
            raise ExplainedError("The server now gives another volume than the one shown. Make it again.")


def add_beside(node: Node, cbct: Node) -> None:
    """Into the scene, under the CBCT's parent transform, and with its patient and study."""
    scene = slicer.mrmlScene
    node.SetName(scene.GenerateUniqueName(f"{cbct.GetName()} {node.GetName()}"))
    scene.AddNode(node)
    node.SetNodeReferenceID(SOURCE_ROLE, cbct.GetID())
    node.SetAndObserveTransformNodeID(cbct.GetTransformNodeID())
    hierarchy = scene.GetSubjectHierarchyNode()
    if cbct_item := hierarchy.GetItemByDataNode(cbct):
        hierarchy.CreateItem(hierarchy.GetItemParent(cbct_item), node)


def latest_sct(cbct: Node) -> Node:
    volumes = reversed(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"))
    scts = (node for node in volumes if node.GetAttribute(KIND_ATTRIBUTE) == SCT_KIND)
    return next((node for node in scts if node.GetNodeReference(SOURCE_ROLE) is cbct), None)


def _are_equal(served: NDArray[Any], shown: NDArray[Any]) -> bool:
    if served.shape != shown.shape:
        return False
    total_hu, outliers = 0.0, 0
    for one, other in zip(served, shown):
        difference_hu = np.abs(one.astype(np.float32) - other)
        total_hu += float(difference_hu.sum())
        outliers += int((difference_hu > _EQUAL_MOST_HU).sum())
    return total_hu <= _EQUAL_MEAN_HU * shown.size and outliers <= _EQUAL_OUTLIER_SHARE * shown.size
