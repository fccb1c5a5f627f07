"""The caller's address is stated by the test client. No traffic leaves the process."""

import pytest
from starlette.responses import PlainTextResponse
from starlette.testclient import TestClient

from clearcone.server.guard import Guard

LOCAL, REMOTE = "127.0.0.1", "192.0.2.7"


def status(caller, path="/info/", token="", **headers):
    guard = Guard(PlainTextResponse("in"), token=token, authenticates=False, origins=["https://viewer.example"])
    return TestClient(guard, "http://localhost:8000", client=(caller, 5000)).get(path, headers=headers).status_code


def test_without_a_token_only_this_machine_gets_in():
    assert [status(caller) for caller in (LOCAL, "::1", "::ffff:127.0.0.1", REMOTE)] == [200, 200, 200, 403]


@pytest.mark.parametrize("caller", [LOCAL, REMOTE])
def test_with_a_token_everyone_needs_it(caller):
    sent = ["Bearer secret", "Bearer wrong", ""]
    assert [status(caller, token="secret", authorization=value) for value in sent] == [200, 401, 401]


def test_foreign_hosts_and_origins_are_refused():
    assert status(LOCAL, host="localhost.other.example") == 403
    origins = ["https://other.example", "null", "http://localhost:8000", "https://viewer.example"]
    assert [status(LOCAL, origin=origin) for origin in origins] == [403, 403, 200, 200]


@pytest.mark.parametrize(
    "path", ["/model/fgdm", "/batch/infer/fgdm", "/infer/wsi/fgdm", "/proxy/dicom/x", "/reload", "/datastore/dataset"]
)
def test_monai_labels_unsafe_routes_are_closed(path):
    assert status(LOCAL, path) == 404


def test_a_study_name_cannot_be_a_path():
    assert status(LOCAL, "/datastore/image?image=../scan") == 400


def test_only_an_upload_may_be_large():
    form, sizes = {"content-type": "multipart/form-data"}, [{"content-length": str(2**power)} for power in (30, 33)]
    assert [status(LOCAL, "/session/", **form, **size) for size in sizes] == [200, 413]
    assert status(LOCAL, "/session/", **sizes[0]) == status(LOCAL, "/session/a/jobs", **form, **sizes[0]) == 413
