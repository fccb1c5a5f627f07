"""The checks that a physicist runs on a model before trusting it."""
