"""The error that every door shows to its user."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause in one line."""
