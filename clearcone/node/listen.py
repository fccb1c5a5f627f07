"""Runs the node: receiving in this process, and reviewing in another, which can neither slow nor end it."""

import ipaddress
import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from clearcone.errors import Code, InputError
from clearcone.formats.site import Site
from clearcone.node.intake import Intake
from clearcone.node.log import start_log
from clearcone.node.orders import UNUSABLE_OPTIONS_STATUS, Orders
from clearcone.node.receiver import receiving
from clearcone.node.store import NodeStore
from clearcone.node.tls import sending_context
from clearcone.node.turned_away import DoorBook
from clearcone.node.worklist_keeper import WorklistKeeper

if TYPE_CHECKING:
    from clearcone.operations.options import PlanningOptions

_NOTHING_FOR_OTHERS = 0o077
_RESTART_SECONDS = 1.0

logger = logging.getLogger(__name__)


def listen(
    store: Path | str,
    *,
    host: str = "127.0.0.1",
    port: int = 11112,
    site: Site | Path | str | None = None,
    **options: "Unpack[PlanningOptions]",
) -> None:
    """Take DICOM files, and review each fraction, until the process is stopped.

    It takes over the process' logging, its umask, SIGINT and SIGTERM. `options` are those of `review`, with a model
    given by its name or folder.
    """
    site = Site.of(site)
    settings = site.node
    if not (settings.callers or _is_loopback(host)):
        cause = f"To listen on {host or 'every address'}, list who may call as `callers` under [node] in the site file."
        raise InputError(cause, Code.BAD_SETTING)
    sending_context(settings.tls)  # refuse what is wrong now, not at the first result
    os.umask(_NOTHING_FOR_OTHERS)
    start_log()
    if threading.current_thread() is threading.main_thread():
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit())
    with (
        NodeStore.taken(Path(store)) as taken,
        receiving(Intake(taken, settings.keep_free_gb), DoorBook(taken), settings, host, port) as port,
        _shown_as_running(taken, settings.keep_free_gb),
    ):
        logger.info("Listening as %s on %s:%d. The worklist is %s", settings.title, host, port, taken.worklist)
        orders = Orders(taken.folder, site, options, time.time())
        while True:
            status = _run_worker(orders, taken.scratch)
            logger.error("The reviewing process ended with status %d, and is started anew.", status)
            orders = replace(orders, follows_a_crash=True)
            time.sleep(_RESTART_SECONDS)


@contextmanager
def _shown_as_running(store: NodeStore, keep_free_gb: float) -> Iterator[None]:
    """The stop is noted in the store, so that a page that `remove` writes later shows it too."""
    keeper = WorklistKeeper(store, keep_free_gb)
    store.stopped.unlink(missing_ok=True)
    keeper.renew()
    try:
        yield
    finally:
        with suppress(OSError):  # the log tells of the stop all the same
            store.stopped.touch()
        keeper.renew()
        logger.info("The node has stopped.")


def _run_worker(orders: Orders, scratch: Path) -> int:
    """Its temporary files hold patients' data, so they stay in the store."""
    command, environment = [sys.executable, "-P", "-m", "clearcone.node.worker"], os.environ | {"TMPDIR": str(scratch)}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True) as worker:
        assert worker.stdin and worker.stdout
        try:
            pickle.dump(orders, worker.stdin)
            worker.stdin.flush()
            said = worker.stdout.read().decode(errors="replace")
        except BaseException:
            worker.kill()  # one that is still starting would keep the stop waiting
            raise
        if worker.wait() == UNUSABLE_OPTIONS_STATUS:
            raise InputError(said.strip(), Code.BAD_SETTING)
    return worker.returncode


def _is_loopback(host: str) -> bool:
    return ipaddress.ip_address(socket.gethostbyname(host)).is_loopback
