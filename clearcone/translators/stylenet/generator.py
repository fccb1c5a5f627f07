"""What every StyleNet is made of: encoders for each modality, one decoder, and the prototypes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from clearcone.errors import InputError
from clearcone.settings import Settings
from clearcone.translators.translator import Translator

ALL_CENTRES = "all-centres"


class Content(NamedTuple):
    """`code` must survive a change of style. `texture` is the pattern of the noise, where a decoder reuses it."""

    code: Tensor
    texture: Tensor | None = None


class Modality(nn.Module):
    """What CBCT and CT each have of their own. Prototype 0 is the modality's, and the rest are its centres'."""

    def __init__(self, content: nn.Module, style: nn.Module, style_size: int, centres: Sequence[str]) -> None:
        super().__init__()
        self.names = [ALL_CENTRES, *centres]
        self.content, self.style = content, style
        self.prototypes = nn.Parameter(0.1 * torch.randn(len(self.names), style_size))

    def start_from(self, other: "Modality") -> None:
        """Centres that both know keep their prototypes."""
        self.content.load_state_dict(other.content.state_dict())
        self.style.load_state_dict(other.style.state_dict())
        for name in set(self.names) & set(other.names):
            self.prototypes.data[self.names.index(name)] = other.prototypes.data[other.names.index(name)]


class StyleTranslator(Translator):
    """Draws a CBCT's content in the style of a centre's CT."""

    def __init__(self, cbct: Modality, ct: Modality, decoder: nn.Module) -> None:
        super().__init__()
        self.cbct, self.ct, self.decoder = cbct, ct, decoder

    @property
    def styles(self) -> list[str]:
        return self.ct.names

    def estimate(self, source: Tensor, conditions: Sequence[Tensor]) -> Tensor:
        [style] = conditions
        return self.decoder(self.cbct.content(source), style)

    def conditions(
        self, source: Tensor, settings: Settings, slice_numbers: Sequence[int], *, first_estimate: bool
    ) -> tuple[Tensor, ...]:
        if settings.style_code:
            return (source.new_tensor([settings.style_code]),)
        return (self.ct.prototypes[self.styles.index(settings.style or ALL_CENTRES)][None].float(),)

    def style_codes(self, ct: Tensor) -> Tensor:
        return self.ct.style(ct)

    def start_from(self, other: nn.Module) -> None:
        if not isinstance(other, type(self)):
            raise InputError(f"A {type(self).__name__} cannot start from a {type(other).__name__}.")
        self.cbct.start_from(other.cbct)
        self.ct.start_from(other.ct)
        self.decoder.load_state_dict(other.decoder.state_dict())
