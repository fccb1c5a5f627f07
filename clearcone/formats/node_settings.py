"""The site file's `[node]`: who may call the DICOM node, what it waits for, and where its results go."""

import ipaddress
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from clearcone.config import Checked
from clearcone.errors import Code, InputError

Awaited = Literal["structures", "plan", "dose", "reg"]
MOST_PORT = 65535

_TITLE = r"[!-\[\]-~](?:[ -\[\]-~]{0,14}[!-\[\]-~])?"  # DICOM's: up to 16 characters of ASCII, but no backslash
_PEER = re.compile(rf"({_TITLE})@([A-Za-z0-9._-]+):([0-9]{{1,5}})")
_CALLER = re.compile(rf"({_TITLE})@([0-9./]+)")


@dataclass(frozen=True)
class Peer:
    """A DICOM node that takes files."""

    title: str
    host: str
    port: int

    @classmethod
    def of(cls, text: object) -> Self:
        if not (parts := _PEER.fullmatch(str(text).strip())) or not 0 < int(parts[3]) <= MOST_PORT:
            cause = (
                "Write a peer as TITLE@HOST:PORT, as in PLANNING@192.0.2.7:104, with a title of up to 16 characters."
            )
            raise InputError(cause, Code.BAD_SETTING)
        return cls(parts[1], parts[2], int(parts[3]))

    def __str__(self) -> str:
        return f"{self.title}@{self.host}:{self.port}"


@dataclass(frozen=True)
class Caller:
    """Anybody can state a title, so it counts only from its own addresses."""

    title: str
    network: ipaddress.IPv4Network

    @classmethod
    def of(cls, text: object) -> Self:
        if not (parts := _CALLER.fullmatch(str(text).strip())):
            raise ValueError("Write a caller as TITLE@ADDRESS, as in LINAC1@192.0.2.5 or LINAC1@192.0.2.0/24")
        return cls(parts[1], ipaddress.IPv4Network(parts[2]))


def _checked_title(title: str) -> str:
    if not re.fullmatch(_TITLE, title):
        raise ValueError("A title has up to 16 characters of ASCII, no backslash, and no space at either end")
    return title


class Tls(Checked):
    """The node's own certificate, and whose certificates it believes. All are PEM files."""

    certificate: Path | None = None
    key: Path | None = None  # unless the certificate's file holds it too
    authority: Path | None = None
    receiving: bool = True
    sending: bool = True

    @model_validator(mode="after")
    def _can_receive(self) -> Self:
        if self.receiving and (self.key or self.authority) and not self.certificate:
            raise ValueError("Name the node's certificate, or set receiving = false")
        return self


class NodeSettings(Checked):
    title: Annotated[str, AfterValidator(_checked_title)] = "CLEARCONE"
    callers: tuple[Annotated[Caller, PlainValidator(Caller.of)], ...] = ()
    results_to: Annotated[Peer, PlainValidator(Peer.of)] | None = None
    wait_for: frozenset[Awaited] = frozenset({"structures", "plan", "dose"})
    quiet_seconds: float = Field(default=120, ge=1, le=86_400)
    keep_free_gb: float = Field(default=2, ge=0)
    tls: Tls = Tls()

    def admits(self, address: str, title: str | None = None) -> bool:
        """Without a list of callers, this machine alone. Without a title, whether any might be admitted from there."""
        source = ipaddress.ip_address(address)
        if not self.callers:
            return source.is_loopback
        return any(source in one.network and title in (None, one.title) for one in self.callers)
