"""A server that is lost, wrong or forgetful, and what leaves Slicer."""

import json
import os
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest
import slicer
from driving import array, volumes
from relay import Relay

from ClearConeLib.errors import UnreachableError
from ClearConeLib.scene.parameters import Role
from ClearConeLib.server.client import Server


def test_an_expired_upload_is_sent_again_in_the_middle_of_a_volume(logic, relay, cbct_node):
    whole = logic.make_sct(cbct_node)
    logic.translate()
    logic.settle(lambda: logic.case.stream and logic.case.stream.volume.node)
    relay.end_sessions()
    logic.settle()
    assert logic.case.sct.node is not whole and (array(logic.case.sct.node) == array(whole)).all()
    assert relay.count("PUT") == 2 and logic.case.sct.record.findings is not None


def test_a_lost_connection_is_explained_and_the_next_press_recovers(logic, relay, cbct_node):
    logic.choose(Role.CBCT, cbct_node)
    relay.answer = "hang up"
    logic.translate()
    logic.settle(error="Start the server")
    assert logic.connection.problem and volumes() == [cbct_node]
    relay.answer = None
    assert logic.make_sct() and not logic.connection.problem


def test_a_failed_preview_is_not_asked_for_again_and_again(logic, relay, cbct_node):
    logic.choose(Role.CBCT, cbct_node)
    logic.change_settings(eta=20)
    logic.settle()
    relay.passed.clear()
    relay.answer = 500, {}, b"Internal Server Error"
    logic.change_settings(eta=21)
    logic.settle(error="status 500")
    assert len(relay.passed) == 1 and logic.case.previews.shown is None


def test_the_main_thread_goes_on_during_an_upload_and_can_cancel_it(logic, relay, cbct_node):
    logic.choose(Role.CBCT, cbct_node)
    relay.gate.clear()
    logic.translate()
    logic.settle(lambda: relay.count("PUT"))
    assert logic.case.progress.text == "Sending the scan"
    logic.cancel(logic.case)
    relay.gate.set()
    logic.settle()
    assert [one.method for one in relay.passed] == ["GET", "PUT", "DELETE"]


def test_tuning_starts_without_a_planning_ct_and_cancel_reaches_its_job(logic, relay, cbct_node):
    logic.choose(Role.CBCT, cbct_node)
    logic.tune()
    logic.settle(lambda: "/jobs/" in relay.passed[-1].path)
    logic.cancel(logic.case)
    logic.settle()
    (job,) = (one.path for one in relay.passed if one.method == "DELETE")
    assert json.loads(relay.ask_server("GET", job)[2])["state"] == "cancelled"


def test_a_redirect_is_not_followed_and_no_proxy_is_used(relay, server, monkeypatch):
    with closing(Relay(server.url)) as elsewhere:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        relay.answer = 307, {"Location": f"{elsewhere.url}/session/"}, b""
        with pytest.raises(UnreachableError, match="redirects"):
            Server(relay.url, "secret").upload([b"voxels"], 6)
        assert elsewhere.passed == [] and relay.passed[0].headers["Authorization"] == "Bearer secret"


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        ((401, {}, b"{}"), "refused the token"),
        ((403, {}, b'{"detail": "Only this machine."}'), "Only this machine"),
        ((200, {}, b"<html>"), "not a ClearCone server"),
        ((200, {}, b'{"name": "Radiology"}'), "not a ClearCone server"),
        ((404, {}, b""), "not a ClearCone server"),
    ],
)
def test_a_wrong_server_is_explained(relay, answer, advice):
    relay.answer = answer
    with pytest.raises(UnreachableError, match=advice):
        Server(relay.url).info()


def test_bad_addresses_and_tokens_are_explained(relay):
    for address in ("", "ftp://127.0.0.1", "http://127.0.0.1:port", "http://me:secret@127.0.0.1", "http://["):
        with pytest.raises(UnreachableError, match="must look like"):
            Server(address).info()
    with pytest.raises(UnreachableError, match="cannot be sent"):
        Server(relay.url, "se\ncret").info()
    assert Server(relay.url.removeprefix("http://") + "/").info()["name"] == "ClearCone"


def test_only_plain_http_to_another_machine_counts_as_overheard():
    addresses = ("localhost:8000", "http://[::1]:8000", "https://gpu.example", "http://gpu.example")
    assert [Server(address).is_overheard for address in addresses] == [False, False, False, True]


@pytest.fixture
def unserved(open_panel, application, monkeypatch, tmp_path):
    """A user whose address has no server, and whose PATH has no ClearCone yet."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        application.remember_server(f"127.0.0.1:{free.getsockname()[1]}")
    monkeypatch.setattr(slicer.util, "startupEnvironment", lambda: {"PATH": str(tmp_path)})
    monkeypatch.setattr("ClearConeLib.server.local._USUAL_FOLDERS", ())
    return open_panel()


def install(folder, source):
    (folder / "clearcone").write_text(f"#!{sys.executable}\nimport sys\n{source}")
    (folder / "clearcone").chmod(0o700)


@pytest.mark.skipif(os.name == "nt", reason="the program here is a script")
def test_one_button_starts_the_installed_server_and_quitting_stops_it(unserved, server, tmp_path):
    user = unserved
    user.click(user.startButton)
    assert "uv tool install" in user.messageLabel.text() and user.startButton.isVisible()
    install(tmp_path, "sys.exit(f'Cannot read {sys.argv[-1]}.')")
    user.siteFileEdit.edit.setText("my site; x.toml")
    user.click(user.startButton)
    assert user.messageLabel.text() == "The server did not start. Cannot read --site=my site; x.toml."
    relaying = f"relay.Relay({server.url!r}, int(sys.argv[3]))"  # which is quicker to start than a second server
    install(
        tmp_path, f"sys.path.append({str(Path(__file__).parent)!r})\nimport relay, time\n{relaying}\ntime.sleep(600)"
    )
    user.click(user.startButton)
    assert user.pages.tabText(2) == "Server: connected" and not user.startButton.isVisible()
    user.panel.close()
    with pytest.raises(UnreachableError, match="No answer"):
        user.panel.logic.connection.server.info()
