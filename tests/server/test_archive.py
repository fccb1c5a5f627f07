"""Studies in a DICOMweb archive. `benchmarks/node.py` does the like with Orthanc."""

import base64
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pydicom
import pytest
import requests
import SimpleITK as sitk
from courses import cbct, planned
from helpers import assert_equal_results
from patients import torso

import clearcone
from benchmarks.serving import COMMAND, checked, running
from clearcone.formats.dicom.objects import item

_LISTED = ("PatientID", "Modality", "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")


class DicomWeb(BaseHTTPRequestHandler):
    """The three requests that ClearCone makes."""

    def do_GET(self):
        if self.headers["Authorization"] != f"Basic {base64.b64encode(b'user:word').decode()}" or self.server.is_down:
            return self.send_error(503 if self.server.is_down else 401)
        address = urlsplit(self.path)
        *_, before, last = address.path.split("/")
        asked = dict(parse_qsl(address.query))
        asked |= {} if last == "series" else {"SeriesInstanceUID": before if last == "instances" else last}
        found = {
            path: file
            for path, file in self.server.files.items()
            if all(file.get(key) == value for key, value in asked.items() if key in _LISTED)
        }
        if last not in ("series", "instances"):
            self.server.downloads += 1
            paths = list(found)[self.server.withheld :]
            parts = (b"--cut\r\nContent-Type: application/dicom\r\n\r\n%b\r\n" % path.read_bytes() for path in paths)
            return self.answer(
                'multipart/related; type="application/dicom"; boundary=cut', b"".join(parts) + b"--cut--"
            )
        rows = {one.SeriesInstanceUID if last == "series" else path: one for path, one in found.items()}
        listed = [item(**{key: one.get(key) for key in _LISTED}).to_json_dict() for one in rows.values()]
        return self.answer("application/dicom+json", json.dumps(listed[int(asked.get("offset", 0)) :]).encode())

    def answer(self, kind, content):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(content)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    home = tmp_path_factory.mktemp("archive")
    export = planned(home / "export", patient_id="secret-id", ct=sitk.BinShrink(torso(), (2, 2, 2)), beams=())
    folder = export.add_fraction(sitk.BinShrink(cbct(), (2, 2, 2))[:, :, 4:8], shares_frame=True)
    with HTTPServer(("127.0.0.1", 0), DicomWeb) as archive, pytest.MonkeyPatch.context() as patch:
        archive.files = {path: pydicom.dcmread(path) for path in sorted(export.folder.rglob("*.dcm"))}
        archive.downloads, archive.withheld, archive.is_down = 0, 0, False
        uids = {path.parent.name: file.SeriesInstanceUID for path, file in archive.files.items()}
        threading.Thread(target=archive.serve_forever, daemon=True).start()
        patch.setenv("MONAI_LABEL_DATASTORE_USERNAME", "user")
        patch.setenv("MONAI_LABEL_DATASTORE_PASSWORD", "word")
        patch.setenv("HOME", str(home))
        with running(home, [*COMMAND, "serve", "--studies", f"http://127.0.0.1:{archive.server_port}/web"]) as server:
            yield SimpleNamespace(
                archive=archive,
                server=server,
                folder=folder,
                cbct=uids["CBCT 1"],
                ct=uids["Planning CT"],
                structures=uids["export"],
            )
        archive.shutdown()


def infer(site, task, image, **parameters):
    query = {"image": image, "output": "image"}
    return requests.post(f"{site.server.url}/infer/{task}", params=query, data={"params": json.dumps(parameters)})


def test_a_series_is_listed_translated_and_exported_under_its_patient(site, tmp_path):
    listed = checked(requests.get(f"{site.server.url}/datastore/?output=all")).json()["objects"]
    assert (set(listed), listed[site.cbct]["image"]["info"]["PatientID"]) == ({site.cbct, site.ct}, "secret-id")
    (tmp_path / "sct.nrrd").write_bytes(checked(infer(site, "shading", site.cbct)).content)
    scan = clearcone.read_scan(site.folder)
    assert_equal_results(clearcone.read_volume(tmp_path / "sct.nrrd"), clearcone.translate(scan.image, model="shading"))
    files = zipfile.ZipFile(io.BytesIO(checked(infer(site, "export", site.cbct)).content))
    slices = [pydicom.dcmread(files.open(name)) for name in files.namelist() if name.endswith(".dcm")]
    assert [(one.PatientID, one.StudyInstanceUID) for one in slices] == [("secret-id", scan.header.study_uid)] * 4
    (tmp_path / "a.nii.gz").write_bytes(
        checked(requests.get(f"{site.server.url}/datastore/image?image={site.cbct}")).content
    )
    assert_equal_results(clearcone.read_volume(tmp_path / "a.nii.gz"), scan.image)
    assert site.archive.downloads == 1


def test_the_planning_ct_and_its_structures_come_from_the_archive_too(site):
    reply = checked(infer(site, "register", site.cbct, ct=site.ct, labels=site.structures, registration="none"))
    files = zipfile.ZipFile(io.BytesIO(reply.content))
    assert any(b"PTV" in files.read(name) for name in files.namelist())


def test_a_series_that_has_changed_is_fetched_anew_and_only_whole(site):
    del site.archive.files[sorted(site.folder.iterdir())[-1]]
    site.archive.withheld = 1
    assert "sent only 2 of the series' 3 files" in infer(site, "shading", site.cbct).json()["detail"]


def test_an_unknown_name_a_write_and_an_archive_that_is_down_get_their_cause(site):
    assert [infer(site, "shading", name).status_code for name in ("1.2.3", "*")] == [404, 404]
    assert "only reads" in requests.delete(f"{site.server.url}/datastore/?id={site.cbct}").json()["detail"]
    site.archive.is_down = True
    assert "status 503" in infer(site, "shading", site.cbct).json()["detail"]
    assert "fgdm" in checked(requests.get(f"{site.server.url}/info/")).json()["models"]


def test_nothing_of_the_patient_stays_on_disk_or_in_the_log(site):
    written = [path for path in site.server.home.rglob("*") if path.is_file() and "export" not in path.parts]
    assert site.server.home / "server.log" in written
    assert not [path for path in written for text in ("secret-id", site.cbct) if text.encode() in path.read_bytes()]


def test_a_password_in_the_address_is_refused():
    with pytest.raises(clearcone.InputError, match="MONAI_LABEL_DATASTORE_PASSWORD"):
        clearcone.serve(studies="https://user:word@127.0.0.1:1/web")
