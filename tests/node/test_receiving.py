"""Who gets in, and what is kept."""

import logging
import os
import re
import socket
import struct
import subprocess
from contextlib import contextmanager

import numpy as np
import pydicom
import pytest
from courses import rewrite
from pydicom import uid
from pynetdicom import AE, _config, build_context
from pynetdicom.sop_class import Verification

import clearcone
from benchmarks.listening import dcmtk
from benchmarks.serving import wait_for
from clearcone.node import receiver as receiver_module
from clearcone.node.store import NodeStore
from clearcone.node.transfer import is_unfinished
from clearcone.node.turned_away import MOST_CALLERS, DoorBook, turned_away_from
from clearcone.node.worklist import write_worklist

needs_dcmtk = pytest.mark.skipif(not dcmtk("storescu"), reason="dcmtk is not installed")


def peer(port):
    return f"CLEARCONE@127.0.0.1:{port}"


def kept(store):
    return sorted(store.patients_folder.glob("*/received/*"))


@contextmanager
def calling(port, title="LINAC", called="CLEARCONE"):
    contexts = [build_context(Verification), build_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian)]
    association = AE(title).associate("127.0.0.1", port, contexts, called)
    yield association
    association.release()


def echoes(port, **titles):
    with calling(port, **titles) as association:
        return association.is_established and association.send_c_echo().Status == 0


def test_a_course_is_kept_as_it_was_sent_and_sending_it_again_changes_nothing(receiver, store, coarse_course):
    with receiver() as port:
        assert echoes(port)
        sent = clearcone.send(coarse_course, peer(port)).stored
        first = {path: path.stat().st_mtime_ns for path in kept(store)}
        assert clearcone.send(coarse_course, peer(port)).stored == sent
    assert {path: path.stat().st_mtime_ns for path in kept(store)} == first
    originals = {file.SOPInstanceUID: file for file in map(pydicom.dcmread, coarse_course.rglob("*.dcm"))}
    assert {file.SOPInstanceUID: file for file in map(pydicom.dcmread, first)} == originals


def test_success_is_told_only_after_the_file_and_its_name_are_on_the_disk(receiver, store, parts, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (synced.append(os.fstat(file).st_ino), fsync(file)))
    with receiver() as port, calling(port) as association:
        assert association.send_c_store(parts["cbct"][0]).Status == 0
        [path] = kept(store)
        assert synced[-2:] == [path.stat().st_ino, path.parent.stat().st_ino]


@pytest.mark.parametrize(
    "change", [{"RescaleIntercept": -7}, {"ApprovalStatus": "APPROVED"}, {"PixelData": bytes(2 * 96**2)}]
)
def test_other_content_under_a_known_uid_is_refused(receiver, store, parts, change):
    path = parts["cbct"][0]
    with receiver() as port:
        clearcone.send(path, peer(port))
        [first] = kept(store)
        content = first.read_bytes()
        rewrite([path], **change)
        assert "other content" in clearcone.send(path, peer(port)).refusals[path]
    assert (kept(store), first.read_bytes()) == ([first], content)


def test_a_structure_set_is_compared_down_to_its_contours(receiver, parts):
    [path] = parts["structures"]
    with receiver() as port:
        clearcone.send(path, peer(port))
        rewrite([path], InstanceCreationDate="20300101")
        assert clearcone.send(path, peer(port)).stored
        file = pydicom.dcmread(path)
        file.ROIContourSequence[1].ContourSequence[0].ContourData[0] = 0
        file.save_as(path)
        assert clearcone.send(path, peer(port)).refusals


@needs_dcmtk
@pytest.mark.parametrize(
    ("converter", "proposal"),
    [
        (["dcmconv", "+ti"], "-xi"),
        (["dcmconv", "+tb"], "-xb"),
        (["dcmcjpeg"], "-xs"),
        (["dcmcjpls"], "-xt"),
        (["dcmcrle"], "-xr"),
    ],
)
def test_each_syntax_gives_the_same_scan_and_counts_as_the_same_content(receiver, store, parts, converter, proposal):
    originals = parts["cbct"][:2]
    copies = [path.with_suffix(".copy") for path in originals]
    with receiver() as port:
        for path, copy in zip(originals, copies, strict=True):
            subprocess.run([dcmtk(converter[0]), *converter[1:], path, copy], check=True)
        subprocess.run([dcmtk("storescu"), proposal, "-aec", "CLEARCONE", "127.0.0.1", str(port), *copies], check=True)
        assert [clearcone.send(path, peer(port)).refusals for path in originals] == [{}, {}]
    syntaxes = {pydicom.dcmread(path).file_meta.TransferSyntaxUID for path in (*copies, *kept(store))}
    assert len(syntaxes) == 1
    voxels = clearcone.read_volume(store.patient("PHANTOM").received)
    expected = [(one := pydicom.dcmread(path)).pixel_array + one.RescaleIntercept for path in originals]
    assert np.array_equal(np.reshape(voxels, (2, 96, 96)), expected)


def test_an_object_that_is_cut_short_or_of_nobody_is_refused(receiver, store, parts, monkeypatch):
    short, without_pixels, few_pixels, nobodys = parts["cbct"][:4]
    rewrite([few_pixels], PixelData=bytes(100))
    short.write_bytes(short.read_bytes()[:-100])
    pydicom.dcmread(without_pixels, stop_before_pixels=True).save_as(without_pixels)
    rewrite([nobodys], PatientID=" ")
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)  # the bytes as they are
    with receiver() as port, calling(port) as association:
        statuses = [association.send_c_store(path).Status for path in parts["cbct"][:4]]
        assert "cut short" in clearcone.send(short, peer(port)).refusals[short]
    assert (statuses, kept(store)) == ([0xC000, 0xC000, 0xC000, 0xC001], [])


@pytest.mark.filterwarnings("ignore")
def test_no_path_comes_from_a_senders_text(receiver, store, parts, tmp_path):
    rewrite(parts["cbct"][:1], PatientID="../../escaped", SeriesInstanceUID="../escaped", SOPInstanceUID="../escaped")
    with receiver() as port:
        assert clearcone.send(parts["cbct"][0], peer(port)).stored
    assert len(kept(store)) == 1
    assert not list(tmp_path.rglob("*escaped*"))


def test_a_full_disk_is_a_clean_refusal_that_leaves_the_series_unfinished(receiver, store, parts, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with receiver(keep_free_gb=1e9) as port, calling(port) as association:
        assert association.send_c_store(parts["cbct"][0]).Status == 0xA700
    with receiver() as port, calling(port) as association:
        assert association.send_c_store(parts["cbct"][0]).Status == 0
        monkeypatch.setattr(os, "fsync", full)
        assert association.send_c_store(parts["cbct"][1]).Status == 0xA700
    assert (len(kept(store)), list(store.scratch.iterdir())) == (1, [])
    assert is_unfinished(store.patient("PHANTOM"), pydicom.dcmread(parts["cbct"][0]).SeriesInstanceUID)


def test_a_series_is_unfinished_from_an_abort_until_an_orderly_transfer(receiver, store, parts, caplog):
    series = store.patient("PHANTOM"), pydicom.dcmread(parts["cbct"][0]).SeriesInstanceUID
    with receiver() as port, caplog.at_level(logging.INFO, "clearcone"):
        with calling(port) as association:
            association.send_c_store(parts["cbct"][0])
            association.abort()
        wait_for(lambda: "broke off" in caplog.text, 10)
        assert is_unfinished(*series)
        with calling(port) as association:
            association.send_c_store(parts["cbct"][1])
        wait_for(lambda: not is_unfinished(*series), 10)


def test_a_caller_needs_a_listed_title_at_its_own_address_and_the_nodes_title(receiver, caplog):
    with receiver(callers=["LINAC@127.0.0.0/8", "PLANNING@192.0.2.7"]) as port:
        assert echoes(port)
        assert not echoes(port, title="PLANNING")
        assert not echoes(port, called="ARCHIVE")
    with receiver(callers=["LINAC@192.0.2.7"]) as port:
        assert not echoes(port)
    assert caplog.text.count("Turned away") == 3


def test_the_worklist_names_who_was_turned_away_until_they_get_in(receiver, store):
    with receiver(callers=["LINAC@192.0.2.7"]) as port:
        assert not echoes(port)
    with receiver(callers=["LINAC@127.0.0.1"]) as port:
        assert not (echoes(port, title="<b>TPS") or echoes(port, title="<b>TPS") or echoes(port, called="ARCHIVE"))
        wait_for(lambda: len(turned_away_from(store)) == 3, 10)
        write_worklist(store)
        assert echoes(port)
        wait_for(lambda: [one.title for one in turned_away_from(store)] == ["<b>TPS"], 10)
    page = store.worklist.read_text()
    assert re.search(r"&lt;b&gt;TPS</bdi> at 127.0.0.1, last at 20.*: its title is not among", page)
    assert re.search(r"LINAC</bdi> .*: it asked for .*ARCHIVE", page)
    assert re.search(r"A caller at 127.0.0.1, .*: its address is not among", page)


def test_only_the_latest_who_were_turned_away_are_kept(store):
    for number in range(MOST_CALLERS + 1):
        DoorBook(store).turn_away("127.0.0.1", str(number), "unknown")
    assert [int(one.title) for one in turned_away_from(store)] == list(range(MOST_CALLERS, 0, -1))


def test_opening_the_node_needs_callers(tmp_path):
    with pytest.raises(clearcone.InputError, match="list who may call"):
        clearcone.listen(tmp_path / "store", host="0.0.0.0")
    assert not (tmp_path / "store").exists()


def test_the_limits_on_size_and_associations(receiver, store, parts, monkeypatch):
    monkeypatch.setattr(receiver_module, "MOST_OBJECT_BYTES", 10_000)
    monkeypatch.setattr(receiver_module, "MOST_ASSOCIATIONS", 1)
    with receiver() as port:
        with calling(port) as association:
            assert not echoes(port)
            assert "Status" not in association.send_c_store(parts["cbct"][0])
        wait_for(lambda: echoes(port), 10)
        with socket.create_connection(("127.0.0.1", port), timeout=5) as boaster:
            boaster.sendall(struct.pack(">BBL", 1, 0, 2**32 - 1))
            assert boaster.recv(1) == b""
    assert not kept(store)


def test_a_store_has_one_node_a_format_and_no_other_files(store, tmp_path):
    with pytest.raises(clearcone.InputError, match="Another node"), NodeStore.taken(store.folder):
        pass
    with pytest.raises(clearcone.InputError, match="holds other files"), NodeStore.taken(tmp_path):
        pass
    (store.folder / "store.json").write_text('{"format": 2}')
    with pytest.raises(clearcone.InputError, match="has format 2"):
        NodeStore(store.folder)
