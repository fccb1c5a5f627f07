"""What a user can set for one translation. Every door takes its ranges and defaults from here."""

from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from clearcone.errors import InputError

_TYPE_NAMES = {float: "number", int: "integer", bool: "boolean"}


def _parameter(default: float, description: str, **limits: float) -> Any:
    return field(default=default, metadata={"description": description, **limits})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Settings that are known to be valid: others cannot be built."""

    eta: float = _parameter(
        10.0, "The edge threshold η. Higher values drop more weak edges.", minimum=1, maximum=100, paper_maximum=25
    )
    steps: int = _parameter(
        4, "The diffusion step T̃. Higher values redraw coarser structure.", minimum=1, maximum=8, paper_maximum=5
    )
    seed: int = _parameter(0, "The seed of the diffusion noise.", minimum=0, maximum=2**31 - 1)
    shading: bool = _parameter(True, "Correct the shading first.")

    def __post_init__(self) -> None:
        for name, about in describe_settings().items():
            value = getattr(self, name)
            if about["type"] == "boolean":
                if not isinstance(value, bool):
                    raise InputError(f"{name} must be true or false, not {value!r}.")
            elif not _is_in_range(value, about):
                kind = "a whole number" if about["type"] == "integer" else "a number"
                raise InputError(f"{name} must be {kind} from {about['minimum']} to {about['maximum']}, not {value!r}.")
            elif about["type"] == "integer":
                object.__setattr__(self, name, int(value))  # sliders send 4.0


def _is_in_range(value: Any, about: dict[str, Any]) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real) or not about["minimum"] <= value <= about["maximum"]:
        return False
    return about["type"] == "number" or value % 1 == 0


def describe_settings() -> dict[str, dict[str, Any]]:
    """Each setting's type, default, description and range."""
    return {
        setting.name: {"type": _TYPE_NAMES[type(setting.default)], "default": setting.default, **setting.metadata}
        for setting in fields(Settings)
    }
