"""`send`, TLS in both directions, and the site file's entries for them."""

import shutil
import socket
import subprocess

import pytest
from pydicom import uid
from pynetdicom import build_context
from typer.testing import CliRunner

import clearcone
from clearcone.cli.main import app


def site_with(folder, text):
    (folder / "site.toml").write_text(text)
    return clearcone.read_site(folder / "site.toml")


def test_files_go_in_the_order_of_their_references_and_each_refusal_is_named(archive, coarse_course):
    kinds = (uid.CTImageStorage, uid.RTStructureSetStorage, uid.RTPlanStorage, uid.RTDoseStorage)
    contexts = [build_context(kind, uid.ImplicitVRLittleEndian) for kind in kinds]
    with archive(lambda file: 0xA700 * (file.Modality == "RTPLAN"), contexts=contexts) as peer:
        result = CliRunner().invoke(app, ["send", str(coarse_course), peer.peer])
    assert [file.Modality for file in peer.files] == ["CT"] * 37 + ["RTSTRUCT", "RTDOSE"]
    assert result.exit_code == 1
    assert "plan.dcm: Refused: Out of Resources (status A700)" in result.output
    assert "match.dcm: The peer does not take Spatial Registration Storage" in result.output
    assert "took 39 of 41 files" in result.output


def test_a_peer_that_is_down_or_turns_us_away_is_named(receiver, coarse_course):
    with receiver() as port, pytest.raises(clearcone.InputError, match="Called AE title not recognised"):
        clearcone.send(coarse_course, f"WRONG@127.0.0.1:{port}")
    with pytest.raises(clearcone.InputError, match="does not answer"):
        clearcone.send(coarse_course, f"CLEARCONE@127.0.0.1:{port}")


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
def test_tls_admits_only_those_with_a_certificate_from_the_authority(receiver, parts, tmp_path):
    for name in ("ours", "theirs"):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1"
        files = f"-subj /CN={name} -keyout {name}.key -out {name}.pem"
        subprocess.run(["openssl", *request.split(), *files.split()], cwd=tmp_path, check=True, capture_output=True)

    def site(own, trusted):
        text = f'[node.tls]\ncertificate = "{own}.pem"\nkey = "{own}.key"\nauthority = "{trusted}.pem"'
        return site_with(tmp_path, text)

    with receiver(tls=site("ours", "ours").node.tls) as port, socket.create_connection(("127.0.0.1", port)):
        peer = f"CLEARCONE@127.0.0.1:{port}"  # the silent connection must hold nobody up
        assert clearcone.send(parts["plan"][0], peer, site=site("ours", "ours")).stored
        for wrong in (None, site("theirs", "ours"), site("ours", "theirs")):
            with pytest.raises(clearcone.InputError, match="does not answer"):
                clearcone.send(parts["dose"][0], peer, site=wrong)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('callers = ["LINAC"]', "TITLE@ADDRESS"),
        ('callers = ["LINAC@192.0.2.5/24"]', "host bits"),
        ('results_to = "PLANNING@host"', "TITLE@HOST:PORT"),
        ('title = "A TITLE THAT IS TOO LONG"', "16 characters"),
        ('wait_for = ["plans"]', "'plan'"),
        ("quiet_second = 5", "Choose from: title"),
        ("quiet_seconds = 0", "from 1 to 86400"),
        ('tls = {key = "a.pem"}', "certificate"),
        ('tls = {certificat = "a.pem"}', "Choose from: certificate"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_cause(tmp_path, entry, cause):
    with pytest.raises(clearcone.InputError, match=cause):
        site_with(tmp_path, f"[node]\n{entry}")


def test_a_new_peer_renews_no_review(tmp_path):
    assert repr(site_with(tmp_path, '[node]\nresults_to = "A@b:1"')) == repr(clearcone.Site())
