"""Times one slice and one volume through the library, the command and HTTP, beside a baseline script.

    python benchmarks/speed.py [SCAN] [--baseline SCRIPT]

Without SCAN it uses the simulated phantom. SCRIPT is run as `python SCRIPT INPUT OUTPUT`.
"""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import requests
import SimpleITK as sitk

import clearcone
from clearcone.assessment.demo import simulated_scans
from clearcone.pipeline.model import load_model
from clearcone.pipeline.translation import Translation
from clearcone.settings import Settings

CLEARCONE = (sys.executable, "-m", "clearcone")
SLICE_REPEATS, VOLUME_REPEATS = 15, 3
SERVER_START_SECONDS = 120


def report(name: str, work: Callable[[], object], repeats: int) -> None:
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    print(f"| {name:48} | {1000 * statistics.median(seconds):7.0f} |", flush=True)


def time_library(image: sitk.Image, middle: int) -> None:
    translation = Translation(image, load_model())
    report("Library, slider move", lambda: translation.slices([middle], Settings()), SLICE_REPEATS)
    report("Library, one-slice image", lambda: clearcone.translate(image[:, :, middle : middle + 1]), SLICE_REPEATS)
    report("Library, volume", lambda: clearcone.translate(image), VOLUME_REPEATS)


def time_process(name: str, command: tuple[str, ...], inputs: dict[str, Path], output: Path) -> None:
    for size, path in inputs.items():
        run = partial(subprocess.run, [*command, path, output], check=True, capture_output=True)
        report(f"{name}, {size}", run, VOLUME_REPEATS)


def time_http(url: str, inputs: dict[str, Path], middle: int) -> None:
    def post(address: str, **options: Any) -> requests.Response:
        reply = requests.post(address, **options)
        reply.raise_for_status()
        return reply

    for size, path in inputs.items():
        report(
            f"HTTP /infer, {size}",
            partial(post, f"{url}/infer/fgdm", files={"file": (path.name, path.read_bytes())}),
            VOLUME_REPEATS,
        )
    upload = requests.put(f"{url}/session/", files={"files": (inputs["volume"].name, inputs["volume"].read_bytes())})
    session = f"{url}/session/{upload.json()['session_id']}"
    preview = partial(post, f"{session}/preview", json={"slices": [middle]})
    report("HTTP, slider move", preview, SLICE_REPEATS)
    for _ in range(2):
        post(f"{session}/jobs", json={})
    report("HTTP, slider move while a volume job runs", preview, SLICE_REPEATS)


@contextmanager
def server(home: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | {"XDG_DATA_HOME": str(home)}
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen([*CLEARCONE, "serve", "--port", str(port)], env=environment, stdout=log, stderr=log)
    try:
        for _ in range(SERVER_START_SECONDS):
            time.sleep(1)
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                break
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scan", nargs="?", type=Path)
    parser.add_argument("--baseline", type=Path)
    arguments = parser.parse_args()
    image = clearcone.read_volume(arguments.scan) if arguments.scan else simulated_scans(40, 3.0)[0]
    middle = image.GetDepth() // 2
    print(f"{' x '.join(map(str, image.GetSize()))} voxels, {os.cpu_count()} cores, {load_model().runtime}\n")
    print(f"| {'Work':48} |  Median ms |\n|---|---:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        inputs = {"one-slice file": folder / "slice.nii.gz", "volume": folder / "volume.nii.gz"}
        clearcone.write_volume(image[:, :, middle : middle + 1], inputs["one-slice file"])
        clearcone.write_volume(image, inputs["volume"])
        time_library(image, middle)
        time_process("Command", (*CLEARCONE, "translate"), inputs, folder / "sct.nii.gz")
        if arguments.baseline:
            time_process("Baseline", (sys.executable, str(arguments.baseline)), inputs, folder / "sct.nii.gz")
        with server(folder) as url:
            time_http(url, inputs, middle)


if __name__ == "__main__":
    main()
