"""What a user can set for one translation. Every door takes its ranges and defaults from here."""

from typing import Any, Self

from pydantic import Field, model_validator

from clearcone.config import Checked, described


class Settings(Checked):
    eta: float = Field(
        default=10.0,
        ge=1,
        le=100,
        description=(
            "The edge threshold η. At η 10, a change of 20 HU counts as an edge; at η 25, it takes 75 HU. "
            "Small, faint lesions begin to fade from η 15 among streaks, and above η 25 elsewhere."
        ),
        json_schema_extra={"paper_maximum": 25},
    )
    steps: int = Field(
        default=4,
        ge=1,
        le=8,
        description=(
            "The diffusion step T̃. Detail finer than a blur of 5 mm is redrawn at 4, and each step doubles that. "
            "Small, faint lesions begin to fade from 5."
        ),
        json_schema_extra={"paper_maximum": 5},
    )
    seed: int = Field(default=0, ge=0, le=2**31 - 1, description="The seed of the diffusion noise.")
    shading: bool | None = Field(
        default=None, description="Correct the shading first. By default, as the model was trained."
    )
    style: str = Field(default="", description="The centre whose CT the result should look like.")
    style_code: tuple[float, ...] = Field(default=(), exclude=True)  # the style of a given CT, as a model measured it

    @model_validator(mode="after")
    def _has_one_style(self) -> Self:
        if self.style and self.style_code:
            raise ValueError("Give a style's name or a CT to take the style from, not both.")
        return self


DEFAULTS = Settings()


def describe_settings() -> dict[str, dict[str, Any]]:
    return described(Settings)
