"""As much of the Slicer application as the module uses, around Slicer's real MRML library and real Qt."""
