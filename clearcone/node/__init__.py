"""The DICOM node: it takes what the clinic sends, reviews each fraction, and keeps a worklist."""
