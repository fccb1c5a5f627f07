"""ClearCone's 3D Slicer module. `panel` is its face, and `workflows` all that works without one."""
