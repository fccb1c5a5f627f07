"""The StyleNet whose content is an image of the anatomy, so that a style cannot change HU."""

from collections.abc import Sequence

from torch import nn

from clearcone.translators.drafter import Drafter
from clearcone.translators.fgdm.networks import SelectiveFGDM, SignedFGDM
from clearcone.translators.stylenet.generator import Modality, StyleTranslator
from clearcone.translators.stylenet.parts import AnatomyEncoder, Decoder, StyleEncoder


class StyleNet(StyleTranslator):
    """Its content encoders are drafters. The CBCT's is `selective` where it starts from `SelectiveFGDM`'s."""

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
        selective: bool = False,
    ) -> None:
        drafter = Drafter(widths, selective=selective)
        super().__init__(
            Modality(AnatomyEncoder(drafter), StyleEncoder(style_size), style_size, cbct_centres),
            Modality(AnatomyEncoder(Drafter(ct_widths)), StyleEncoder(style_size), style_size, ct_centres),
            Decoder(style_size, decoder_width, adain),
        )
        self.side_multiple_px = drafter.side_multiple_px

    def start_from(self, other: nn.Module) -> None:
        """From FGDM it takes the drafter, which has learnt from simulated pairs what a CBCT's content is."""
        if isinstance(other, SelectiveFGDM | SignedFGDM):
            self.cbct.content.get_submodule("drafter").load_state_dict(other.drafter.state_dict())
        else:
            super().start_from(other)
