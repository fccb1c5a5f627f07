"""What a user can set for one translation. Every door takes its ranges and defaults from here."""

from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any

from clearcone.errors import InputError

_TYPE_NAMES = {float: "number", int: "integer", bool: "boolean", str: "string"}


def _parameter(default: float | str, description: str, **limits: float) -> Any:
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
    style: str = _parameter("", "The centre whose CT the result should look like.")
    style_code: tuple[float, ...] = ()  # the style of a given CT, as a model measured it

    def __post_init__(self) -> None:
        for name, about in describe_settings().items():
            value = getattr(self, name)
            if "minimum" not in about:
                if type(value) is not type(about["default"]):
                    raise InputError(f"{name} must be a {about['type']}, not {value!r}.")
            elif not _is_in_range(value, about):
                kind = "a whole number" if about["type"] == "integer" else "a number"
                raise InputError(f"{name} must be {kind} from {about['minimum']} to {about['maximum']}, not {value!r}.")
            elif about["type"] == "integer":
                object.__setattr__(self, name, int(value))  # sliders send 4.0
        if self.style and self.style_code:
            raise InputError("Give a style's name or a CT to take the style from, not both.")

    def described(self) -> dict[str, Any]:
        """The values that a user sets, by name."""
        return {name: getattr(self, name) for name in describe_settings()}


def _is_in_range(value: Any, about: dict[str, Any]) -> bool:
    if isinstance(value, bool) or not isinstance(value, Real) or not about["minimum"] <= value <= about["maximum"]:
        return False
    return about["type"] == "number" or value % 1 == 0


def describe_settings() -> dict[str, dict[str, Any]]:
    """Each setting's type, default, description and range."""
    return {
        setting.name: {"type": _TYPE_NAMES[type(setting.default)], "default": setting.default, **setting.metadata}
        for setting in fields(Settings)
        if setting.metadata
    }
