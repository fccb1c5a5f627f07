"""ClearCone's 3D Slicer module. `panel` is its face, and `logic` all that works without one."""
