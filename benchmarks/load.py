"""Clients with different volumes mix previews, jobs, cancels and disconnects, and check every voxel they get."""

import http.client
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import requests
import SimpleITK as sitk
from numpy.typing import NDArray

import clearcone
from benchmarks.serving import Server, checked, finished, preview, running, start_job
from benchmarks.timing import Figures
from clearcone.operations.demo import simulated_scans

CLIENTS = 8
_ETAS, _ROUNDING_HU = (5, 40), 20


def _check(given: NDArray[np.int16], expected: NDArray[np.int16]) -> None:
    """Batches of other sizes may round differently."""
    np.testing.assert_allclose(given, expected, atol=_ROUNDING_HU)


class Client:
    """It knows from the library what each of its requests must give."""

    def __init__(self, number: int, cbct: sitk.Image, folder: Path) -> None:
        self._random, self._path = random.Random(number), folder / f"client-{number}.nrrd"
        own = sitk.CyclicShift(cbct, (3 * number, 0, number))  # all are of one size, so only their voxels tell
        clearcone.write_volume(own, self._path)
        self._expected = {eta: sitk.GetArrayFromImage(clearcone.translate(own, eta=eta)) for eta in _ETAS}
        self.done: Counter[str] = Counter()

    def run(self, server: Server, previews: int, upset_every: int) -> None:
        self._server, self._session = server, server.upload(self._path)
        upsets = [self.volume, self.cancel, self.disconnect, self.broken_upload, self.new_session]
        for count in range(previews):
            eta, number = self._random.choice(_ETAS), self._random.randrange(len(self._expected[_ETAS[0]]))
            _check(preview(self._session, slices=[number], eta=eta)[0], self._expected[eta][number])
            self.done["preview"] += 1
            if count % upset_every == 0:
                upset = upsets[count // upset_every % len(upsets)]
                upset(eta)
                self.done[upset.__name__] += 1
        checked(requests.delete(self._session))

    def volume(self, eta: int) -> None:
        job = start_job(self._session, eta=eta)
        finished(job)
        result = self._path.with_suffix(".result.nrrd")
        result.write_bytes(checked(requests.get(f"{job}/result")).content)
        _check(sitk.GetArrayFromImage(clearcone.read_volume(result)), self._expected[eta])

    def cancel(self, eta: int) -> None:
        checked(requests.delete(start_job(self._session, eta=eta)))

    def disconnect(self, eta: int) -> None:
        body = json.dumps({"slices": [0, 1], "eta": eta}).encode()
        self._hang_up("POST", f"{urlsplit(self._session).path}/preview", body, {"Content-Type": "application/json"})

    def broken_upload(self, eta: int) -> None:
        whole = requests.Request(
            "PUT", self._server.url, files={"files": ("a.nrrd", self._path.read_bytes())}
        ).prepare()
        assert isinstance(whole.body, bytes)
        self._hang_up("PUT", "/session/", whole.body[:-1000], dict(whole.headers))

    def new_session(self, eta: int) -> None:
        start_job(self._session, eta=eta)
        checked(requests.delete(self._session))
        self._session = self._server.upload(self._path)

    def _hang_up(self, method: str, path: str, body: bytes, headers: dict[str, str]) -> None:
        connection = http.client.HTTPConnection(urlsplit(self._server.url).netloc)
        connection.request(method, path, body, headers)
        connection.close()


def load(server: Server, cbct: sitk.Image, previews: int, upset_every: int) -> tuple[Counter[str], list[float]]:
    """What was done, and the server's memory in MB each second. A wrong reply raises."""
    clients = [Client(number, cbct, server.home) for number in range(CLIENTS)]
    memory_mb = []
    with ThreadPoolExecutor(CLIENTS) as pool:
        runs = [pool.submit(client.run, server, previews // CLIENTS, upset_every) for client in clients]
        while wait(runs, timeout=1).not_done:
            memory_mb.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
    for run in runs:
        run.result()
    return sum((client.done for client in clients), Counter()), memory_mb


def time_load(home: Path) -> Figures:
    with running(home) as server:
        done, memory_mb = load(server, simulated_scans(12, 3.0)[0], previews=2000, upset_every=10)
        yield from ((f"{name}, count", count) for name, count in done.items())
        yield "Seconds", len(memory_mb)
        for number, part in enumerate(np.array_split(memory_mb, 5), 1):
            yield f"The server's mean MB in fifth {number} of the run", part.mean()
        yield "Files left, count", len(server.temporary_files())
        yield "Errors in the log, count", (home / "server.log").read_text().count("ERROR")
