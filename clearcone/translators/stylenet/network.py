"""The whole generator: encoders for each modality, one decoder, and the prototypes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from clearcone.errors import InputError
from clearcone.settings import Settings
from clearcone.translators.fgdm.networks import SignedFGDM
from clearcone.translators.stylenet.parts import ContentEncoder, Decoder, StyleEncoder
from clearcone.translators.translator import Translator

ALL_CENTRES = "all-centres"


class Modality(nn.Module):
    """What CBCT and CT each have of their own. Prototype 0 is the modality's, and the rest are its centres'."""

    def __init__(self, widths: Sequence[int], style_size: int, centres: Sequence[str]) -> None:
        super().__init__()
        self.names = [ALL_CENTRES, *centres]
        self.content = ContentEncoder(widths)
        self.style = StyleEncoder(style_size)
        self.prototypes = nn.Parameter(0.1 * torch.randn(len(self.names), style_size))

    def start_from(self, other: "Modality") -> None:
        """Centres that both know keep their prototypes."""
        prototypes = self.prototypes.detach().clone()
        for name in set(self.names) & set(other.names):
            prototypes[self.names.index(name)] = other.prototypes[other.names.index(name)].detach()
        self.load_state_dict(other.state_dict() | {"prototypes": prototypes})


class StyleNet(Translator):
    setting_names = ("steps", "style")

    def __init__(
        self,
        *,
        ct_centres: Sequence[str] = (),
        cbct_centres: Sequence[str] = (),
        widths: Sequence[int] = (48, 80, 112, 144),
        ct_widths: Sequence[int] = (16, 24),
        style_size: int = 8,
        decoder_width: int = 8,
        adain: bool = True,
    ) -> None:
        super().__init__()
        self.cbct = Modality(widths, style_size, cbct_centres)
        self.ct = Modality(ct_widths, style_size, ct_centres)
        self.decoder = Decoder(style_size, decoder_width, adain)
        self.side_multiple_px = self.cbct.content.drafter.side_multiple_px

    @property
    def styles(self) -> list[str]:
        return self.ct.names

    def forward(self, source: Tensor, style: Tensor) -> Tensor:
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
        """From FGDM it takes the drafter, which has learnt from simulated pairs what a CBCT's content is."""
        if isinstance(other, SignedFGDM):
            self.cbct.content.drafter.load_state_dict(other.drafter.state_dict())
        elif isinstance(other, StyleNet):
            self.cbct.start_from(other.cbct)
            self.ct.start_from(other.ct)
            self.decoder.load_state_dict(other.decoder.state_dict())
        else:
            raise InputError("StyleNet can start from a StyleNet or from fgdm only.")
