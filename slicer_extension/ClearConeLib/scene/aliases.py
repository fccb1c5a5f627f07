"""Stand-ins for names and IDs. The server sees only these, and what it sends back gets the real ones here."""

from __future__ import annotations

import html
import re
from typing import Any

_UID_ROOT = "2.25."
_ALIAS = re.compile(r"ALIAS\d{6}|(?<![\d.])2\.25\.\d+(?!\.?\d)")
_CSS_TEXT = re.compile(r'(?<=content: ")(?:\\[0-9a-f]{6})+')


class Aliases:
    """Equal values get equal aliases, which is all that the server needs of them."""

    def __init__(self) -> None:
        self._by_value: dict[tuple[bool, str], str] = {}
        self._values: dict[str, str] = {}

    def of_uid(self, uid: str) -> str:
        return self._of(uid, f"{_UID_ROOT}{len(self._values) + 1}")

    def of_text(self, text: str) -> str:
        return self._of(text, f"ALIAS{len(self._values) + 1:06}")

    def restored(self, value: Any) -> Any:
        """A text, or JSON's lists and objects with texts in them."""
        if isinstance(value, dict):
            return {self.restored(key): self.restored(one) for key, one in value.items()}
        if isinstance(value, list):
            return [self.restored(one) for one in value]
        return _ALIAS.sub(self._real, value) if isinstance(value, str) else value

    def restored_page(self, page: str) -> str:
        """The footer of a printed page stands in its style sheet, where each letter is an escape."""

        def footer(found: re.Match[str]) -> str:
            text = "".join(chr(int(code, 16)) for code in found[0].split("\\")[1:])
            return "".join(f"\\{ord(letter):06x}" for letter in self.restored(text))

        return _CSS_TEXT.sub(footer, _ALIAS.sub(lambda found: html.escape(self._real(found)), page))

    def _of(self, value: str, new_alias: str) -> str:
        if not value:
            return ""
        alias = self._by_value.setdefault((new_alias.startswith(_UID_ROOT), value), new_alias)
        self._values[alias] = value
        return alias

    def _real(self, found: re.Match[str]) -> str:
        return self._values.get(found[0], found[0])


def with_facts(page: str, facts: dict[str, str]) -> str:
    """A report, with these values for the facts that its head lists."""
    for name, value in facts.items():
        if found := re.search(f"(?<=<dt>{name}<dd>).*?(?=</div>)", page, re.DOTALL):
            page = page[: found.start()] + html.escape(value or "Not stated") + page[found.end() :]
    return page
