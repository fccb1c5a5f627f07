"""Files hold Hounsfield units. Networks and the simulator work in attenuation relative to water's: air 0, water 1."""

AIR_HU = -1000
HU_PER_ATTENUATION = 1000
WORKING_PIXEL_MM = 1.25
CANVAS_PX = 384

# Halfway from air to water, where the skin is taken to be.
TISSUE_FROM_HU, TISSUE_FROM_ATTENUATION = -500, 0.5
