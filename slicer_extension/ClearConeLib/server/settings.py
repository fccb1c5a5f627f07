"""The models that a server offers, and the settings of one translation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ClearConeLib.errors import ExplainedError
from ClearConeLib.scene.volumes import Node, Scan
from ClearConeLib.server.planning import Planning

_USER_SETTINGS = ("eta", "steps", "style", "seed", "shading", "hu_offset")


@dataclass(frozen=True)
class Settings:
    """All that decides a result, and nothing else: equal settings give equal volumes."""

    model: str
    values: Mapping[str, Any]  # by the server's names; `style_from` and `anchor` hold what stands for their CTs
    style_ct: Node = field(default=None, compare=False)

    @property
    def has_first_estimate(self) -> bool:
        """Only a diffusion model, which alone takes a seed, is quicker after one step. That is never anchored."""
        return "seed" in self.values and self.values.get("steps", 1) > 1 and not self.is_anchored

    @property
    def is_anchored(self) -> bool:
        return "anchor" in self.values

    def anchored_to(self, planning: Planning | None) -> Settings:
        values = {name: value for name, value in self.values.items() if name != "anchor"}
        return replace(self, values={**values, "anchor": planning.fingerprint} if planning else values)

    @property
    def in_ascii(self) -> str:
        """For a node's name. Slicer drops other letters from file names."""
        return str(self).replace("η", "eta").replace("T̃", "T")

    def style_scan(self) -> Scan | None:
        if "style_from" not in self.values:
            return None
        scan = Scan.of(self.style_ct) if self.style_ct else None
        if not scan or scan.checksum != self.values["style_from"]:
            raise ExplainedError("The CT that gave the style was changed or removed. Make the synthetic CT again.")
        return scan

    def __str__(self) -> str:
        values = self.values
        parts = [
            self.model,
            "eta" in values and f"η {values['eta']:g}",
            "steps" in values and f"T̃ {values['steps']}",
            "like a CT" if "style_from" in values else values.get("style"),
            self.is_anchored and "anchored",
            values.get("seed") and f"seed {values['seed']}",
            values.get("shading") is False and "no shading correction",
            values.get("hu_offset") is not None and f"offset {values['hu_offset']:g}",
        ]
        return ", ".join(part for part in parts if part)


@dataclass(frozen=True)
class Model:
    name: str
    description: str
    parameters: Mapping[str, Mapping[str, Any]]  # each with its default, and its range or choices
    styles: list[str]

    @property
    def outputs(self) -> list[str]:
        """The server's outputs that show what a setting does."""
        by_setting = {"shading": "corrected", "eta": "high_pass", "steps": "low_band"}
        heeded = ["sct", *(output for name, output in by_setting.items() if name in self.parameters)]
        return [output for output in heeded if output in self.parameters["output"]["choices"]]

    def values(self, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The chosen values that this model heeds, and its defaults for the others."""
        names = (name for name in _USER_SETTINGS if name in self.parameters)
        values = {name: chosen.get(name, self.parameters[name]["default"]) for name in names}
        if self.styles and values["style"] not in self.styles:
            values["style"] = self.styles[0]
        return values

    def settings(self, chosen: Mapping[str, Any], style_ct: Node) -> Settings:
        values = self.values(chosen)
        if not (self.styles and style_ct):
            return Settings(self.name, values)
        del values["style"]
        return Settings(self.name, {**values, "style_from": Scan.of(style_ct).checksum}, style_ct)


@dataclass(frozen=True)
class Catalogue:
    version: str
    models: dict[str, Model]
    default_tolerances: dict[str, float]

    @classmethod
    def of(cls, info: Mapping[str, Any]) -> Catalogue:
        models = {
            name: Model(name, task["description"], task["parameters"], task["styles"])
            for name, task in info["models"].items()
            if task["type"] == "translation"
        }
        return cls(info["version"], models, info["models"]["compare"]["parameters"]["tolerances"]["default"])
