"""Stands in front of MONAI Label, whose defaults let any machine and any web page read patients' scans."""

import ipaddress
import re
import secrets
from collections.abc import Collection
from http import HTTPStatus

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_UPLOAD_BYTES, MAX_OTHER_BYTES = 4 * 2**30, 4 * 2**20
_LOCAL_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\]|0\.0\.0\.0)(:\d+)?", re.IGNORECASE)
# MONAI Label's other routes serve segmentation, replace weights, read any path, or leave copies behind.
_OFFERED = re.compile(
    r"/(|docs|openapi\.json|favicon\.ico|info/?|infer/[^/]+|train(/[^/]*)?|(session|logs|auth)(/.*)?"
    r"|datastore(/|/(image|label)(/info)?)?)"
)
_TAKES_FILES = re.compile(r"/(session/?$|session/course$|infer/|datastore)")
_STUDY_NAMES = ("image", "label", "tag", "id")
_LEAVES_FOLDER = re.compile(r"[/\\]|^\.\.$")

Refusal = tuple[HTTPStatus, str]


class Guard:
    """Without a token, or MONAI Label's own authentication, only this machine gets in."""

    def __init__(self, app: ASGIApp, *, token: str, authenticates: bool, origins: Collection[str]) -> None:
        self._app, self._token, self._authenticates, self._origins = app, token, authenticates, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = HTTPConnection(scope)
            if refusal := self._check_caller(request) or self._check_origin(request) or _check_request(request):
                status, reason = refusal
                return await JSONResponse({"detail": reason}, status)(scope, receive, send)
        return await self._app(scope, receive, send)

    def _check_caller(self, request: HTTPConnection) -> Refusal | None:
        if self._authenticates:
            return None
        if self._token:
            given = request.headers.get("authorization", "")
            is_right = secrets.compare_digest(given.encode(), f"Bearer {self._token}".encode())
            return (
                None if is_right else (HTTPStatus.UNAUTHORIZED, "Send the server's token: Authorization: Bearer TOKEN.")
            )
        # The Host is checked too: a web page can point its own name at 127.0.0.1.
        if (
            request.client
            and _is_loopback(request.client.host)
            and _LOCAL_HOST.fullmatch(request.headers.get("host", ""))
        ):
            return None
        return HTTPStatus.FORBIDDEN, "This server answers on localhost only. Start it with CLEARCONE_TOKEN to open it."

    def _check_origin(self, request: HTTPConnection) -> Refusal | None:
        origin = request.headers.get("origin")
        if origin is None or origin in self._origins or origin.partition("://")[2] == request.headers.get("host"):
            return None
        return HTTPStatus.FORBIDDEN, "Web pages from other origins are not served."


def _check_request(request: HTTPConnection) -> Refusal | None:
    path = request.scope["path"].removeprefix(request.scope.get("root_path", "").rstrip("/"))
    if not _OFFERED.fullmatch(path):
        return HTTPStatus.NOT_FOUND, "ClearCone does not offer this route."
    names = (name for key in _STUDY_NAMES for name in request.query_params.getlist(key))
    if path.startswith("/datastore") and any(map(_LEAVES_FOLDER.search, names)):
        return HTTPStatus.BAD_REQUEST, "A study's name cannot be a path."
    if "transfer-encoding" in request.headers:
        return HTTPStatus.LENGTH_REQUIRED, "State the Content-Length."
    is_upload = request.headers.get("content-type", "").startswith("multipart/") and _TAKES_FILES.match(path)
    if int(request.headers.get("content-length", 0)) > (limit := MAX_UPLOAD_BYTES if is_upload else MAX_OTHER_BYTES):
        return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit for this request is {limit // 2**20:,} MiB."
    return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return False
