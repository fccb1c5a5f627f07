"""Takes a volume through the stages: working grid, shading, translator, and back."""
