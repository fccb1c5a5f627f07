"""A scan through the stages of a translation, and what can be said about the result."""
