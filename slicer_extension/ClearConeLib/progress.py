"""How far the work is."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Progress:
    text: str = ""
    share_done: float | None = None  # None while it cannot be told

    def report(self, text: str, share_done: float | None = None) -> None:
        self.text, self.share_done = text, share_done
