"""A real server on loopback, and the least that it takes to talk to it. The tests use it too."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import requests
from numpy.typing import NDArray

COMMAND = (sys.executable, "-m", "clearcone")

Found = TypeVar("Found")


@dataclass(frozen=True)
class Server:
    url: str
    process: subprocess.Popen[bytes]
    home: Path

    def upload(self, *paths: Path, **query: str) -> str:
        """Returns the new session's address."""
        files = [("files", (path.name, path.read_bytes())) for path in paths]
        reply = checked(requests.put(f"{self.url}/session/", files=files, params=query))
        return f"{self.url}/session/{reply.json()['session_id']}"

    @contextmanager
    def session(self, path: Path) -> Iterator[str]:
        session = self.upload(path)
        yield session
        checked(requests.delete(session))

    def temporary_files(self) -> list[Path]:
        return list((self.home / "tmp").glob(".clearcone-*"))


@contextmanager
def running(home: Path, command: Sequence[str] = (*COMMAND, "serve")) -> Iterator[Server]:
    """All that the server writes goes under `home`. It ends as in a crash."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (home / "tmp").mkdir(exist_ok=True)
    environment = os.environ | {"XDG_DATA_HOME": str(home / "data"), "TMPDIR": str(home / "tmp")}
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen([*command, "--port", str(port)], env=environment, stdout=log, stderr=log, cwd=home)
    url = f"http://127.0.0.1:{port}"
    try:
        wait_for(lambda: process.poll() is not None or requests.get(f"{url}/info/").status_code)
        if process.poll() is not None:
            raise RuntimeError((home / "server.log").read_text())
        yield Server(url, process, home)
    finally:
        process.kill()
        process.wait()


def wait_for(condition: Callable[[], Found], seconds: float = 180) -> Found:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(requests.ConnectionError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise TimeoutError


def checked(reply: requests.Response) -> requests.Response:
    if not reply.ok:
        raise requests.HTTPError(f"{reply.status_code} {reply.text}", response=reply)
    return reply


def preview(session: str, **request: Any) -> NDArray[np.int16]:
    reply = checked(requests.post(f"{session}/preview", json=request))
    return np.frombuffer(reply.content, "<i2").reshape([int(side) for side in reply.headers["X-Shape"].split(",")])


def start_job(session: str, **request: Any) -> str:
    """Returns the job's address."""
    return f"{session}/jobs/{checked(requests.post(f'{session}/jobs', json=request)).json()['job_id']}"


def finished(job: str) -> dict[str, Any]:
    """The job's status, once it has ended."""
    wait_for(lambda: checked(requests.get(job)).json()["state"] not in ("queued", "running"))
    return requests.get(job).json()
