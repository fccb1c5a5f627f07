"""Scans as files and arrays: reading, writing, geometry, HU conventions and masks."""
