"""DICOM in and out. pydicom is slow to import, so other modules load this one late."""
