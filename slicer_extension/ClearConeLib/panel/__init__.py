"""What the user sees: the panel and the slice views."""
