"""The error that every door shows to its user."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause in one line."""


class NotFoundError(InputError):
    """No such session, job, model or study."""


def explain(error: BaseException) -> str:
    """What a user is told of a failure."""
    if isinstance(error, MemoryError) or "can't allocate memory" in str(error):  # the latter is torch's
        return "There is not enough free memory for this scan. Close other work, or crop the scan."
    return str(error)
