"""What a model expects the pipeline to do around its network. It is stored with the weights."""

from typing import Literal

from clearcone.config import Checked


class Stages(Checked):
    modality: Literal["ct", "mr"] = "ct"  # "mr" scales by percentiles instead of HU
    shading: bool = True
    normalised_gain: bool = False  # scale an uncalibrated scan's soft tissue to one level before shading correction
    clear_air: bool = False  # let shading correction add no density to the air outside the skin
    kept_low_band: bool = True
    kept_detail: bool = True  # put back what is finer than the working grid
    size_px: int = 0  # resize the field of view to this side; 0 works on pixels of a fixed size
    windowed: bool = False  # the network sees the paper's window only: up to 1000 HU, or MR's 99th percentile


WINDOW_TOP_ATTENUATION = 2.0
