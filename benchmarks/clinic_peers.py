"""Debian's Orthanc and dcmtk, as a clinic's archive and senders."""

import json
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

from benchmarks.listening import dcmtk, free_port
from benchmarks.serving import checked, wait_for

_DICOMWEB_PLUGIN = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"


@dataclass(frozen=True)
class Orthanc:
    url: str
    port: int

    def files(self) -> list[bytes]:
        names = checked(requests.get(f"{self.url}/instances")).json()
        return [checked(requests.get(f"{self.url}/instances/{name}/file")).content for name in names]


def check_is_isolated() -> None:
    """Orthanc and storescp listen on every address, whatever they are told."""
    if [name for name, about in psutil.net_if_stats().items() if about.isup] != ["lo"]:
        raise SystemExit("Run it without a network: unshare -rn sh -c 'ip link set lo up && python -m benchmarks.node'")


@contextmanager
def orthanc(home: Path) -> Iterator[Orthanc]:
    home.mkdir(parents=True)
    http_port, dicom_port = free_port(), free_port()
    settings = {"HttpPort": http_port, "DicomPort": dicom_port, "Plugins": [_DICOMWEB_PLUGIN]}
    (home / "orthanc.json").write_text(json.dumps(settings))
    with _started(["/usr/sbin/Orthanc", home / "orthanc.json"]):
        url = f"http://127.0.0.1:{http_port}"
        wait_for(lambda: requests.get(f"{url}/system").ok)
        yield Orthanc(url, dicom_port)


@contextmanager
def storescp(folder: Path, environment: Mapping[str, str]) -> Iterator[int]:
    folder.mkdir(parents=True)
    with _started([str(dcmtk("storescp")), "-od", folder, str(port := free_port())], environment):
        echo = [str(dcmtk("echoscu")), "127.0.0.1", str(port)]
        wait_for(lambda: not subprocess.run(echo, capture_output=True).returncode)
        yield port


def storescu(files: Sequence[Path], port: int, environment: Mapping[str, str] = {}) -> list[Path]:
    """Returns the files that were acknowledged."""
    command = [str(dcmtk("storescu")), "-v", "-R", "-xw", "-aec", "CLEARCONE", "127.0.0.1", str(port), *map(str, files)]
    said = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={**os.environ, **environment})
    reports = re.split(r"Sending file: ", said.stdout.decode())[1:]
    return [Path(report.partition("\n")[0]) for report in reports if "Store Response (Success)" in report]


@contextmanager
def _started(command: Sequence[str | Path], environment: Mapping[str, str] = {}) -> Iterator[None]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env={**os.environ, **environment}) as process:
        try:
            yield
        finally:
            process.kill()
