"""Files in and out: image files, DICOM, attenuation tables and the site file."""
