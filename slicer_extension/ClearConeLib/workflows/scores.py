"""A comparison's figures. They are saved with the registered CT, so that a scene brings its table back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ClearConeLib.scene.parameters import Role, chosen, from_text, to_text

_ATTRIBUTE = "ClearCone.Scores"


@dataclass(frozen=True)
class Scores:
    """Saved with scenes, under the rules in `parameters`."""

    sct_checksum: int
    rows: list[list[Any]]  # a name, the CBCT's and the sCT's mean absolute error, and the sCT's mean error
    verdict: list[dict[str, Any]] | None  # the server's measures; None if they are another synthetic CT's
    site_checksum: int  # of the terms on which the verdict was given

    @classmethod
    def saved(cls) -> Scores | None:
        node = chosen(Role.REGISTERED_CT)
        return from_text(cls, node.GetAttribute(_ATTRIBUTE)) if node else None

    def save(self) -> None:
        if node := chosen(Role.REGISTERED_CT):
            node.SetAttribute(_ATTRIBUTE, to_text(self))


def discard_scores() -> None:
    if node := chosen(Role.REGISTERED_CT):
        node.RemoveAttribute(_ATTRIBUTE)
