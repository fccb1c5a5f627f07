import sys

import pytest
import slicer
from driving import Driver
from relay import Relay
from standin import mrml

from ClearConeLib.scene.layout_keeper import layout_keeper
from ClearConeLib.server.client import Server


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    world = mrml.Scene(tmp_path_factory.mktemp("cache"))
    yield world
    world.close()


@pytest.fixture
def scene(world, capfd):
    slicer.mrmlScene = world.scene
    yield world.scene
    world.scene.Clear(False)
    assert [line for line in capfd.readouterr().err.splitlines() if "ERR|" in line or "WARN|" in line] == []


@pytest.fixture
def relay(server):
    relay = Relay(server.url)
    yield relay
    relay.close()


@pytest.fixture
def logic(scene, relay):
    logic = Driver()
    logic.connect(Server(relay.url))
    logic.settle()
    yield logic
    logic.close()
    while logic.is_busy:
        relay.gate.set()
        logic.wait(0.01)


@pytest.fixture(scope="session")
def small_pair(cbct, ct):
    """A corner of the phantom, with skin, in pixels that are not square."""
    return [image[90:210:2, 130:220, :5] for image in (cbct, ct)]


@pytest.fixture
def cbct_node(scene, small_pair):
    return mrml.add_volume(small_pair[0], "Doe^Jane CBCT")


@pytest.fixture
def ct_node(scene, small_pair):
    return mrml.add_volume(small_pair[1], "Doe^Jane CT")


@pytest.fixture(scope="session")
def application(world, tmp_path_factory):
    application = pytest.importorskip("standin.application", reason="Qt does not load here", exc_type=ImportError)
    application.install(world.application_logic, tmp_path_factory.mktemp("settings") / "Slicer.ini")
    return application


@pytest.fixture
def open_panel(application, scene, relay, monkeypatch):
    from standin.user import User

    widgets, raised = [], []
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: raised.append(error))  # Qt swallows them

    def open_panel():
        widgets.append(application.open_module())
        user = User(widgets[-1])
        user.wait()
        return user

    application.forget_settings()
    application.remember_server(relay.url)
    yield open_panel
    for widget in widgets:
        widget.exit()
        widget.cleanup()
    layout_keeper().give_back()
    if raised:
        raise raised[0]


@pytest.fixture
def user(open_panel):
    from ClearConeLib.panel.panel import SYNTHESIS_PAGE

    (user := open_panel()).turn_to(SYNTHESIS_PAGE)
    return user
