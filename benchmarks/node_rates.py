"""How fast the DICOM node receives, beside storescp."""

import statistics
import time
from itertools import count
from pathlib import Path

import pydicom

from benchmarks.clinic_peers import storescp, storescu
from benchmarks.listening import Node, copy_for, files_in, is_settled, listening
from benchmarks.serving import wait_for
from benchmarks.timing import Figures
from clearcone.node.status import Status

_ROUNDS = 5


def rates(folder: Path, export: Path) -> Figures:
    """Files a second. dcmtk waits 40 ms on each file unless TCP_NODELAY is set, so both ways are timed."""
    names = map("R{}".format, count())
    scans = [path for path in files_in(export) if pydicom.dcmread(path).Modality == "CT"][:100]
    (folder / "scans").mkdir(parents=True)
    for number, path in enumerate(scans):
        (folder / "scans" / f"{number:03}.dcm").symlink_to(path)

    def rate(files: list[Path], port: int, environment: dict[str, str]) -> float:
        began = time.perf_counter()
        return len(storescu(files, port, environment)) / (time.perf_counter() - began)

    with listening(folder) as node:
        first_page_at = node.store.worklist.stat().st_mtime_ns
        wait_for(lambda: node.store.worklist.stat().st_mtime_ns != first_page_at)  # the worker has started
        for is_busy in (False, True):
            for tuning in ({}, {"TCP_NODELAY": "1"}):
                pairs = []
                with storescp(folder / next(names), tuning) as port:
                    for name in (next(names) for _ in range(_ROUNDS)):
                        files = files_in(copy_for(name, folder / "scans", folder / name))
                        if is_busy:
                            _keep_busy(node, export, folder / next(names))
                        else:
                            wait_for(lambda: all(map(is_settled, node.store.patients())))
                        pairs.append((rate(files, node.port, tuning), rate(files, port, tuning)))
                case = ("during a review" if is_busy else "idle") + (", TCP_NODELAY" if tuning else "")
                yield f"{case}: the node", statistics.median(ours for ours, _ in pairs)
                yield f"{case}: storescp", statistics.median(theirs for _, theirs in pairs)
                yield f"{case}: ratio", statistics.median(ours / theirs for ours, theirs in pairs)


def _keep_busy(node: Node, export: Path, copy: Path) -> None:
    """With a review in hand, and another to follow it."""

    def whole_courses() -> list[Status]:
        patients = (one for one in node.store.patients() if len(list(one.received.iterdir())) == len(files_in(export)))
        return [Status.of(one) for one in patients if not is_settled(one)]

    if len(whole_courses()) < 2:
        storescu(files_in(copy_for(copy.name, export, copy)), node.port)
    wait_for(lambda: any(status.is_being_reviewed for status in whole_courses()))
