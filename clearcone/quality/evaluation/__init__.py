"""Scores models over a data set, as the two papers do."""
