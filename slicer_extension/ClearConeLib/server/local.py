"""A server on this computer, which Slicer starts and stops."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from ClearConeLib.errors import ExplainedError
from ClearConeLib.server.client import Server

_CHECKOUT = Path(__file__).parents[3]
_USUAL_FOLDERS = (_CHECKOUT / ".venv" / "bin", _CHECKOUT / ".venv" / "Scripts", Path.home() / ".local" / "bin")
_STOPPING_SECONDS = 5


def find_program(stated: str, environment: Mapping[str, str]) -> str:
    """A desktop starts Slicer with a shorter PATH than a terminal has, so the usual places are tried too."""
    folders = os.pathsep.join([environment.get("PATH", ""), *map(str, _USUAL_FOLDERS)])
    if program := shutil.which(stated or "clearcone", path=folders):
        return program
    if stated:
        raise ExplainedError(f"{stated} is no program. Correct or clear “Program” under Server.")
    checkout = _CHECKOUT if (_CHECKOUT / "pyproject.toml").is_file() else "CHECKOUT"
    raise ExplainedError(
        "ClearCone is not on this computer. With uv (pip install uv), run:\nuv tool install --python 3.11 "
        f'--torch-backend auto --excludes "{checkout}/unused-packages.txt" "{checkout}[server]"\n'
        "If it is installed, choose its “Program” under Server."
    )


class LocalServer:
    """`environment` is the one that Slicer was started in. Slicer's own would lead the program to Slicer's Python."""

    def __init__(self, server: Server, program: str, site_file: str, environment: Mapping[str, str]) -> None:
        command = [find_program(program, environment), "serve", "--port", str(server.port)]
        command += [f"--site={site_file}"] if site_file else []
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=subprocess.STDOUT,
                env={**environment, **({"CLEARCONE_TOKEN": server.token} if server.token else {})},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            self._output.close()
            raise ExplainedError(f"Cannot start {command[0]}: {error.strerror}.") from error

    def check_is_running(self) -> None:
        if self._process.poll() is not None:
            self._output.seek(0)
            lines = self._output.read().decode(errors="replace").strip().splitlines()
            raise ExplainedError(" ".join(["The server did not start.", *lines[-1:]]))

    def stop(self) -> None:
        """Politely at first, so that it deletes the scans that it holds."""
        self._process.terminate()
        try:
            self._process.wait(_STOPPING_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._output.close()
