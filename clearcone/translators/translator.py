"""What the pipeline asks of a translator, and the low band that it keeps for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from clearcone.settings import DEFAULTS, Settings
from clearcone.translators.filters import blur


class Translator(nn.Module, ABC):
    """Settings reach `forward` as tensors only, so that one CUDA graph serves every slider position."""

    side_multiple_px: int
    setting_names: tuple[str, ...]  # the settings that it heeds

    def forward(self, source: Tensor, *conditions: Tensor) -> Tensor:
        """The estimate of the CT. Called with the image alone, as MONAI's tools do, it takes the default settings."""
        if not conditions:
            conditions = self.conditions(source, DEFAULTS, range(len(source)), first_estimate=False)
        return self.estimate(source, conditions)

    @abstractmethod
    def estimate(self, source: Tensor, conditions: Sequence[Tensor]) -> Tensor:
        """The CT, under what `conditions` returned."""

    @property
    def styles(self) -> list[str]:
        """The styles that it can draw in, with the default first."""
        return []

    def style_codes(self, ct: Tensor) -> Tensor:
        """For a translator with styles: the code of each CT slice."""
        raise NotImplementedError

    def start_from(self, other: nn.Module) -> None:
        """Take over another model's weights, to train on from there."""
        self.load_state_dict(other.state_dict())

    @abstractmethod
    def conditions(
        self, source: Tensor, settings: Settings, slice_numbers: Sequence[int], *, first_estimate: bool
    ) -> tuple[Tensor, ...]:
        """The rest of `forward`'s arguments. A slice's part must not depend on the others in its batch."""

    def edges(self, source: Tensor, settings: Settings) -> Tensor | None:
        """The high-pass image that guides the translation, in relative attenuation, if there is one."""
        return None


def cut_off_px(steps: Tensor | int) -> Tensor | float:
    """The sigma of the Gaussian that parts what T̃ keeps from what it redraws."""
    return 2.0 ** (steps - 2)


def low_band(images: Tensor, steps: Tensor | int) -> Tensor:
    """What lies below the cut-off that T̃ sets: FGDM's eq. 21 without its noise."""
    return blur(images, cut_off_px(steps))


def keep_low_band(source: Tensor, estimate: Tensor, steps: Tensor | int) -> Tensor:
    """The source below the cut-off, and the estimate above it."""
    return estimate + low_band(source - estimate, steps)
