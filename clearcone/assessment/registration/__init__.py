"""Registers the planning CT to the synthetic CT with elastix."""
