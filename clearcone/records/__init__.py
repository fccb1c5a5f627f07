"""Scans and what belongs with them. Records are immutable, and know neither files nor torch."""
