"""The server's HTTP API. Every call blocks, so it belongs in a thread.

This uses http.client, which knows no proxies, redirects or .netrc: the token and the voxels go to the stated address
and nowhere else. Nor does it log, which Slicer's console does not take from a thread.
"""

from __future__ import annotations

import ipaddress
import json
import shutil
import ssl
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTP_PORT, HTTPConnection, HTTPException, HTTPMessage, HTTPSConnection
from itertools import chain
from typing import IO, Any
from urllib.parse import SplitResult, urlsplit
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from ClearConeLib.errors import (
    ExplainedError,
    GoneError,
    SilentError,
    UnreachableError,
)
from ClearConeLib.server.refusals import explained, refusal

DEFAULT_ADDRESS = "http://127.0.0.1:8000"
_CONNECT_SECONDS, _GREETING_SECONDS = 5, 30
_REPLY_SECONDS = 600  # a first preview waits for the whole scan's shading
_PIECE_BYTES = 2**20
_NOT_CLEARCONE = "What answers at this address is not a ClearCone server. Check the address and its port."


@dataclass(frozen=True)
class Scale:
    """How the server read a scan's stored values."""

    hu_offset: float
    notes: list[str]


@dataclass(frozen=True)
class Slices:
    voxels: NDArray[np.int16]  # in (k, j, i) order
    scale: Scale


@dataclass(frozen=True)
class Server:
    address: str = DEFAULT_ADDRESS
    token: str = field(default="", repr=False)

    @property
    def is_overheard(self) -> bool:
        """Whether scans cross a network unencrypted."""
        return self._url().scheme == "http" and not self.is_plain_local

    @property
    def is_plain_local(self) -> bool:
        """Whether it is on this computer, and without HTTPS."""
        url = self._url()
        try:
            is_local = ipaddress.ip_address(url.hostname or "").is_loopback
        except ValueError:
            is_local = url.hostname == "localhost"
        return url.scheme == "http" and is_local

    @property
    def port(self) -> int:
        return self._url().port or HTTP_PORT

    def info(self) -> dict[str, Any]:
        try:
            info = json.loads(self._send("GET", "/info/", seconds=_GREETING_SECONDS)[1])
        except (GoneError, ValueError) as error:
            raise UnreachableError(_NOT_CLEARCONE) from error
        if not isinstance(info, dict) or info.get("name") != "ClearCone":
            raise UnreachableError(_NOT_CLEARCONE)
        return info

    def upload(self, nrrd: Iterable[bytes], size_bytes: int) -> dict[str, Any]:
        """Starts a session. It may be a CT, which needs no shading, and a CBCT's first request follows at once."""
        return self._put_files("/session/?shading=false", "scan.nrrd", [(nrrd, size_bytes)])

    def upload_course(self, session: str, files: Iterable[bytes]) -> str:
        """Adds to a session, or without one starts it."""
        contents = [([file], len(file)) for file in files]
        return self._put_files(f"/session/course?session_id={session}", "file.dcm", contents)["session_id"]

    def end_session(self, session: str) -> None:
        self._send("DELETE", f"/session/{session}")

    def slices(self, session: str, request: Mapping[str, Any]) -> Slices:
        headers, content = self._post(f"/session/{session}/preview", request)
        shape = [int(side) for side in headers["X-Shape"].split(",")]
        scale = json.loads(headers["X-Scale"])
        return Slices(np.frombuffer(content, "<i2").reshape(shape), Scale(scale["hu_offset"], scale["notes"]))

    def start_job(self, session: str, request: Mapping[str, Any]) -> str:
        """Returns the job's path."""
        return f"/session/{session}/jobs/" + json.loads(self._post(f"/session/{session}/jobs", request)[1])["job_id"]

    def job_status(self, job: str) -> dict[str, Any]:
        status = json.loads(self._send("GET", job)[1])
        if status["state"] == "cancelled":
            raise ExplainedError("The server cancelled the work. Try again.")
        if status["state"] == "failed":
            raise explained(ExplainedError, status["error"], status)
        return status

    def job_result(self, job: str) -> IO[bytes]:
        """In a private file without a name, as a review can be too large for memory."""
        file = tempfile.TemporaryFile()  # noqa: SIM115
        self._send("GET", f"{job}/result", into=file)
        return file

    def cancel_job(self, job: str) -> None:
        self._send("DELETE", job)

    def _put_files(self, path: str, name: str, files: Sequence[tuple[Iterable[bytes], int]]) -> dict[str, Any]:
        """Each comes in pieces, with its size. Their name is fixed, as a real one often holds the patient's."""
        boundary = uuid4().hex
        opening = f'--{boundary}\r\nContent-Disposition: form-data; name="files"; filename="{name}"\r\n\r\n'.encode()
        gap, ending = b"\r\n", f"--{boundary}--\r\n".encode()
        headers = {
            "Content-Type": f"multipart/form-data; boundary={boundary}",
            "Content-Length": str(sum(len(opening) + size + len(gap) for _, size in files) + len(ending)),
        }
        body = chain(*(chain([opening], pieces, [gap]) for pieces, _ in files), [ending])
        return json.loads(self._send("PUT", path, body, headers)[1])

    def _post(self, path: str, request: Mapping[str, Any]) -> tuple[HTTPMessage, bytes]:
        return self._send("POST", path, json.dumps(request).encode(), {"Content-Type": "application/json"})

    def _send(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = _REPLY_SECONDS,
        into: IO[bytes] | None = None,
    ) -> tuple[HTTPMessage, bytes]:
        url = self._url()
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        try:
            with closing(kind(url.netloc, timeout=_CONNECT_SECONDS)) as connection:
                connection.connect()
                connection.sock.settimeout(seconds)
                connection.request(
                    method, url.path.rstrip("/") + path, body, {**(headers or {}), **self._credentials()}
                )
                reply = connection.getresponse()
                if into and reply.status == HTTPStatus.OK:
                    shutil.copyfileobj(reply, into, _PIECE_BYTES)
                content = reply.read()
        except ssl.SSLError as error:
            raise UnreachableError(
                f"No secure connection to {url.netloc}. Check that it speaks HTTPS, with a trusted certificate."
            ) from error
        except (OSError, HTTPException, UnicodeError) as error:
            raise SilentError(f"No answer from {url.netloc}. Start the server, or check its address.") from error
        if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
            raise refusal(reply.status, content)
        return reply.headers, content

    def _url(self) -> SplitResult:
        try:
            url = urlsplit(self.address if "://" in self.address else f"http://{self.address}")
            if url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc:
                return url
        except ValueError:
            pass
        raise UnreachableError(f"The server's address must look like {DEFAULT_ADDRESS}.")

    def _credentials(self) -> dict[str, str]:
        if not (self.token.isascii() and self.token.isprintable()):
            raise UnreachableError("The token holds a character that cannot be sent. Enter it again.")
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}
