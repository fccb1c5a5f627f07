"""Volumes, transforms, stored choices and DICOM headers, as MRML holds them."""
