"""Files in and out: image files, DICOM, density tables and the site file."""
