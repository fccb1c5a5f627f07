"""Short names that stand for a text. Stored files hold them, so they must never change."""

import hashlib


def digest(text: str, characters: int = 16) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:characters]
