"""The networks: tensors in, tensors out. Images are (batch, 1, rows, columns) in relative attenuation."""
