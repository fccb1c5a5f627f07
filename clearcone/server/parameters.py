"""The parameters of a translation request."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clearcone.errors import InputError
from clearcone.synthesis.model import Model
from clearcone.synthesis.translation import Output
from clearcone.settings import Settings, describe_settings
from clearcone.formats.suffixes import SINGLE_FILE_SUFFIXES

# MONAI Label and its clients add these. Any other unknown name is more likely a typing error.
_MONAI_LABEL_NAMES = frozenset({
    "client_id", "description", "device", "image", "label_info", "label_tag", "logging", "model", "restore_label_idx",
    "result_compress", "result_dtype", "result_write_to_file", "save_label", "session_id", "timeout",
})  # fmt: skip


def parameters_of(model: Model) -> dict[str, dict[str, Any]]:
    """The parameters that change this model's result."""
    unheeded = set(describe_settings()) - set(model.setting_names) | (set() if model.styles else {"style_from"})
    parameters = {name: about for name, about in describe_parameters().items() if name not in unheeded}
    if model.styles:
        parameters["style"] |= {"choices": model.styles, "default": model.styles[0]}
    return parameters


def describe_parameters() -> dict[str, dict[str, Any]]:
    return describe_settings() | {
        "style_from": {
            "type": "string",
            "default": "",
            "description": "The session or stored study of a CT whose style to take. It overrides style.",
        },
        "hu_offset": {
            "type": "number",
            "default": None,
            "description": "What was added to HU when the scan was stored.",
        },
        "output": {"type": "string", "default": Output.SCT, "choices": list(Output), "description": "What to return."},
        "result_extension": {
            "type": "string",
            "default": ".nrrd",
            "choices": list(SINGLE_FILE_SUFFIXES),
            "description": "The format of a whole volume.",
        },
    }


@dataclass(frozen=True)
class Parameters:
    settings: Settings
    hu_offset: float | None
    output: Output
    result_extension: str
    style_from: str

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Parameters":
        known = describe_parameters()
        if unknown := sorted(set(given) - set(known) - _MONAI_LABEL_NAMES):
            raise InputError(f"Unknown parameter {unknown[0]!r}. Choose from: {', '.join(known)}.")
        values = {name: given.get(name, about["default"]) for name, about in known.items()}
        for name, about in known.items():
            if "choices" in about and values[name] not in about["choices"]:
                raise InputError(f"{name} must be one of {', '.join(about['choices'])}, not {values[name]!r}.")
        if type(values["hu_offset"]) not in (int, float, type(None)):
            raise InputError(f"hu_offset must be a number, not {values['hu_offset']!r}.")
        settings = Settings(**{name: values[name] for name in describe_settings()})
        return cls(
            settings,
            values["hu_offset"],
            Output(values["output"]),
            values["result_extension"],
            str(values["style_from"] or ""),
        )
