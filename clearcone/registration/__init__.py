"""Registers one scan to another with elastix. It knows no model."""
