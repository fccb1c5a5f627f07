"""CBCT artefacts made from CT slices, on any device. Images are (batch, 1, side, side) in relative attenuation."""
