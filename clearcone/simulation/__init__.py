"""CBCT artefacts made from CT slices, on any torch device. Images are (batch, 1, side, side) in density."""
