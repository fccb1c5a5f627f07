import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import SimpleITK as sitk
from courses import cbct, planned, shift
from patients import torso
from pynetdicom import AE, AllStoragePresentationContexts, evt

from clearcone.formats.node_settings import NodeSettings
from clearcone.node.intake import Intake
from clearcone.node.receiver import receiving
from clearcone.node.store import NodeStore
from clearcone.node.turned_away import DoorBook


@pytest.fixture(scope="session")
def coarse_course(tmp_path_factory):
    """One fraction of 12 slices, of a patient who has lost weight."""
    export = planned(tmp_path_factory.mktemp("node") / "export", ct=sitk.BinShrink(torso(), (2, 2, 2)))
    export.add_fraction(sitk.BinShrink(cbct(stripped_mm=10)[:, :, 1:], (2, 2, 2)), shift(0, 0, 0))
    return export.folder


@pytest.fixture
def parts(coarse_course, tmp_path):
    """The course's files by what they are, in a copy that a test may change."""
    folder = shutil.copytree(coarse_course, tmp_path / "export")
    singles = {"structures": "structures.dcm", "plan": "plan.dcm", "dose": "dose.dcm", "reg": "CBCT 1/match.dcm"}
    patterns = singles | {"ct": "Planning CT/*", "cbct": "CBCT 1/CT*"}
    return {name: sorted(folder.glob(pattern)) for name, pattern in patterns.items()}


@pytest.fixture
def store(tmp_path):
    with NodeStore.taken(tmp_path / "store") as store:
        yield store


@pytest.fixture
def receiver(store):
    """Starts the node's receiving half with some settings, and gives its port."""
    return lambda **settings: receiving(
        Intake(store, settings.get("keep_free_gb", 0)), DoorBook(store), NodeSettings(**settings), "127.0.0.1", 0
    )


@pytest.fixture(scope="session")
def archive():
    """Starts a peer that keeps what it is sent, unless `answer` gives another status for it."""

    @contextmanager
    def start(answer=lambda file: 0, port=0, contexts=AllStoragePresentationContexts, tls=None):
        files = []

        def keep(event):
            if not (status := answer(event.dataset)):
                files.append(event.dataset)
            return status

        entity = AE()
        entity.supported_contexts = contexts
        server = entity.start_server(("127.0.0.1", port), False, tls, [(evt.EVT_C_STORE, keep)])
        try:
            yield SimpleNamespace(files=files, peer=f"ARCHIVE@127.0.0.1:{server.server_address[1]}")
        finally:
            entity.shutdown()

    return start
