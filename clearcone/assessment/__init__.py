"""Figures that say how right a synthetic CT is."""
