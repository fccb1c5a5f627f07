"""Exports, reports and saved scenes."""

import csv
import io
import json
import zipfile

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer
from driving import array, ijk_to_world, reoriented, volumes
from helpers import assert_equal_results, voxels, write_dicom
from standin.mrml import add_segment, add_volume, ctkDICOMDatabase

import clearcone
from clearcone.synthesis.fill import Origin
from ClearConeLib.scene.parameters import (
    Choices,
    Role,
    are_choices_unreadable,
    choices,
    chosen,
    from_text,
    parameter_node,
    set_choices,
)
from ClearConeLib.server.archive import Archive
from ClearConeLib.server.client import Server
from ClearConeLib.workflows.comparison import Site
from ClearConeLib.workflows.results import Record, _are_equal
from ClearConeLib.workflows.saving import save_in_new_folder

PATIENT = {
    "SpecificCharacterSet": "ISO_IR 192",
    "PatientName": "Müller^Jane",
    "PatientID": "ID-86420",
    "PatientSex": "U",  # not valid, and common
    "PatientPosition": "FFS",
    "StudyInstanceUID": "1.2.826.0.1.97531",
    "FrameOfReferenceUID": "1.2.826.0.1.86420",
    "IssuerOfPatientID": "Northern",
    "AcquisitionDate": "20260304",
    "AcquisitionTime": "101112",
}


@pytest.fixture
def from_dicom(small_pair, tmp_path_factory, monkeypatch):
    """Makes a node one that was loaded from the DICOM database."""
    files = []

    def load(node, moved_mm=None, **attributes):
        paths = write_dicom(small_pair[0], tmp_path_factory.mktemp("dicom"), **attributes)
        for number, by_mm in (moved_mm or {}).items():
            file = pydicom.dcmread(paths[number])
            file.ImagePositionPatient[2] += by_mm
            file.save_as(paths[number])
        files.extend(paths)
        monkeypatch.setattr(slicer, "dicomDatabase", ctkDICOMDatabase(files), raising=False)
        node.SetAttribute("DICOM.instanceUIDs", " ".join(pydicom.dcmread(path).SOPInstanceUID for path in paths))
        return pydicom.dcmread(paths[0])

    return load


@pytest.fixture
def dicom_cbct(cbct_node, from_dicom):
    from_dicom(cbct_node, **PATIENT)
    return cbct_node


def export(logic, parent):
    before = set(parent.iterdir())
    logic.export_dicom(parent)
    logic.settle()
    (folder,) = set(parent.iterdir()) - before
    return clearcone.read_volume(folder), pydicom.dcmread(next(folder.iterdir()))


def test_an_export_is_the_finished_volume_for_the_cbcts_patient_who_is_never_sent(logic, relay, dicom_cbct, tmp_path):
    sct = logic.make_sct(dicom_cbct)
    logic.change_settings(eta=90, steps=8)
    image, header = export(logic, tmp_path)
    image = sitk.DICOMOrient(image, "LPS")
    assert header.ImageOrientationPatient == [-1, 0, 0, 0, 1, 0]
    assert_equal_results(voxels(image), array(sct))
    assert np.allclose(ijk_to_world(add_volume(image, "read back")), ijk_to_world(dicom_cbct), atol=1e-3)
    assert {keyword: str(header[keyword].value) for keyword in PATIENT} == PATIENT
    assert "eta 10" in header.DerivationDescription
    sent = b"".join(f"{one.path}{one.headers}".encode() + one.body for one in relay.passed)
    assert [word for word in (b"Jane", b"86420", b"97531", b"Northern") if word in sent] == []


def test_an_export_spells_the_name_as_its_source_does(logic, cbct_node, from_dicom, tmp_path):
    character_set, name = ["", "ISO 2022 IR 87"], b"Yamada^Tarou=\x1b$B;3ED\x1b(B^\x1b$BB@O:\x1b(B"
    source = from_dicom(
        cbct_node, PatientName=name, PatientID="7", StudyInstanceUID="1.2.3", SpecificCharacterSet=character_set
    )
    logic.make_sct(cbct_node)
    _, header = export(logic, tmp_path)
    assert header.get_item("PatientName").value.rstrip() == name
    assert header.get("SpecificCharacterSet") == character_set
    [related] = header.RelatedSeriesSequence
    assert (related.StudyInstanceUID, related.SeriesInstanceUID) == ("1.2.3", source.SeriesInstanceUID)


def test_another_patients_ct_is_refused_until_the_user_vouches_for_it(user, relay, dicom_cbct, ct_node, from_dicom):
    from_dicom(ct_node, PatientID="ID-13579")
    logic = user.panel.logic
    logic.choose(Role.CBCT, dicom_cbct)
    logic.choose(Role.PLANNING_CT, ct_node)
    set_choices(registration="none")
    for start in (logic.translate, logic.fill, logic.tune, lambda: logic.compare(Site())):
        start()
        user.panel.wake()
        user.wait()
        assert ("tick “Same patient”" in user.messageLabel.text()) == (start != logic.translate)
    assert not chosen(Role.FILLED) and not chosen(Role.REGISTERED_CT) and not user.samePatientCheck.isHidden()
    user.samePatientCheck.click()
    user.compareButton.click()
    user.wait()
    assert "The user stated" in user.messageLabel.text()
    assert b"The user stated" in logic.case.reference.comparison.archive.read("report.html")
    assert not [one for one in relay.passed if b"13579" in one.body]
    logic.choose(Role.PLANNING_CT, None)
    assert not choices().same_patient


def test_a_ct_and_a_cbct_that_are_swapped_are_refused(logic, cbct_node, ct_node, from_dicom):
    from_dicom(cbct_node, ManufacturerModelName="Brilliance Big Bore")
    from_dicom(ct_node, ManufacturerModelName="Elekta XVI")
    logic.make_sct(cbct_node)
    logic.choose(Role.PLANNING_CT, ct_node)
    logic.compare(Site())
    logic.settle(error="swapped")


def test_a_moved_cbct_does_not_lend_its_frame_of_reference(logic, dicom_cbct, tmp_path):
    dicom_cbct.SetOrigin(np.add(dicom_cbct.GetOrigin(), (0, 0, 5)))
    logic.make_sct(dicom_cbct)
    _, header = export(logic, tmp_path)
    assert header.PatientID == PATIENT["PatientID"] and header.FrameOfReferenceUID != PATIENT["FrameOfReferenceUID"]
    assert "new frame of reference" in logic.message.text
    dicom_cbct.SetAttribute("DICOM.instanceUIDs", "1.2.3")
    logic.export_dicom(tmp_path)
    logic.settle(error="not in Slicer's DICOM database")


def test_unevenly_spaced_slices_are_not_exported_until_they_are_resampled(logic, cbct_node, from_dicom, tmp_path):
    from_dicom(cbct_node, moved_mm={2: 1.5}, **PATIENT)
    logic.make_sct(cbct_node)
    logic.export_dicom(tmp_path)
    logic.settle(error="up to 1.5 mm off")
    assert list(tmp_path.iterdir()) == []
    array(cbct_node)[2] = array(cbct_node)[1:3].mean(0)  # as hardening Slicer's acquisition transform does
    slicer.util.arrayFromVolumeModified(cbct_node)
    logic.make_sct()
    assert export(logic, tmp_path)[1].FrameOfReferenceUID != PATIENT["FrameOfReferenceUID"]


def test_with_no_database_open_the_panel_promises_no_export(user, dicom_cbct):
    user.pick(user.cbctSelector, dicom_cbct)
    user.click(user.translateButton)
    assert "for Müller, Jane" in user.exportLabel.text() and user.exportButton.isEnabled()
    slicer.dicomDatabase.isOpen = False
    user.panel.wake()
    user.wait()
    assert "No DICOM database is open" in user.exportLabel.text() and not user.exportButton.isEnabled()


def test_a_patients_settings_come_back_with_that_patients_next_cbct_alone(logic, dicom_cbct, small_pair, from_dicom):
    logic.choose(Role.CBCT, dicom_cbct)
    logic.change_settings(eta=17, hu_offset=0)
    logic.make_sct()
    logic.change_settings(eta=90)
    for attributes, values in (({**PATIENT, "PatientID": "other"}, {}), (PATIENT, {"eta": 17, "steps": 4})):
        from_dicom(next_cbct := add_volume(small_pair[0], "Next"), **attributes)
        logic.choose(Role.CBCT, next_cbct)
        assert choices().values == values
    assert "86420" not in str(logic.stored)


def test_the_filled_volume_is_exported_while_it_is_shown(logic, cbct_node, ct, tmp_path):
    sct = logic.make_sct(cbct_node)
    logic.choose(Role.PLANNING_CT, add_volume(ct, "CT"))
    parameter_node().SetParameter("Choices", '{"format": 1, "registration": "none"}')
    logic.fill()
    logic.settle()
    filled = chosen(Role.FILLED)
    assert array(filled).size > 2 * array(sct).size
    origins = slicer.util.getNodesByClass("vtkMRMLLabelMapVolumeNode")[0].GetDisplayNode().GetColorNode()
    assert origins.GetNumberOfColors() == len(Origin) and origins.GetColorName(Origin.PLANNING_CT) == "Planning CT"
    assert max(origins.GetLookupTable().GetTableValue(label)[3] for label in Origin) < 0.5
    assert_equal_results(voxels(export(logic, tmp_path)[0]), array(filled))
    assert "no patient ID" in logic.message.text
    corner = np.linalg.solve(ijk_to_world(filled), ijk_to_world(sct)[:, 3])[2::-1].round().astype(int)
    assert array(filled)[*np.add(corner, (2, 45, 40))] == pytest.approx(array(sct)[2, 45, 40], abs=10)
    logic.change_settings(eta=11)
    assert_equal_results(voxels(export(logic, tmp_path)[0]), array(sct))


def test_nothing_is_exported_if_the_server_now_gives_another_volume(logic, cbct_node, tmp_path):
    logic.make_sct(cbct_node)
    logic.case.sct.amended(model="fgdm-paper")  # as if the model had been replaced under its name
    logic.export_dicom(tmp_path)
    logic.settle(error="another volume than the one shown")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("every", "by_hu", "is_equal"), [(1, 1, True), (1, 2, False), (20, 10, True), (2000, 50, True), (500, 11, False)]
)
def test_a_volume_that_differs_by_rounding_counts_as_the_one_shown(every, by_hu, is_equal):
    shown, served = np.zeros((2, 4, 100, 100), np.int16)
    served.flat[::every] = -by_hu
    assert _are_equal(served, shown) == is_equal


def test_a_report_is_of_the_finished_volume_on_the_sites_terms(logic, scene, cbct_node, ct_node, tmp_path):
    logic.make_sct(cbct_node)
    logic.choose(Role.SEGMENTATION, segmentation := scene.AddNewNodeByClass("vtkMRMLSegmentationNode"))
    add_segment(segmentation, ct_node, "=1+1", array(ct_node) > 0)
    logic.compare_with(ct_node)
    logic.change_settings(eta=50)
    logic.save_report(Site({"mae_hu": 1}, "-1000,0\n0,1\n1000,1.5\n"), tmp_path)
    logic.settle()
    (folder,) = tmp_path.iterdir()
    figures = json.loads((folder / "metrics.json").read_text())
    assert "eta 10" in figures["derivation"] and not figures["passed"] and "site" in figures["density_table"]
    body, segment, *_ = csv.DictReader((folder / "errors.csv").read_text("utf-8-sig").splitlines())
    assert float(body["sct_mae_hu"]) == pytest.approx(figures["sct"]["mae_hu"], abs=0.1)
    assert segment["region"] == "'=1+1" and "<html" in (folder / "report.html").read_text("utf-8")
    logic.save_report(Site(), tmp_path / "missing")
    logic.settle(error="Cannot write to")


def test_saving_overwrites_nothing_and_leaves_nothing_half_done(tmp_path):
    def failing():
        yield "first", b""
        raise ValueError

    folders = [save_in_new_folder(tmp_path, "report", [("file", bytes([number]))]) for number in range(3)]
    with pytest.raises(ValueError):
        save_in_new_folder(tmp_path, "report", failing())
    assert [(folder / "file").read_bytes()[0] for folder in folders] == [0, 1, 2]
    assert set(tmp_path.iterdir()) == set(folders)


def test_an_archive_gives_out_contents_and_no_paths():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as files:
        files.writestr("dicom/../../escaped", b"voxels")
    assert list(Archive({}, content).read_folder("dicom")) == [b"voxels"]


def test_a_saved_scene_brings_back_all_that_is_finished_and_nothing_else(logic, relay, scene, small_pair, tmp_path):
    logic.connect(Server(relay.url, "the-secret-token"))
    cbct, ct = (add_volume(reoriented(image, "LPI", 8), name) for image, name in zip(small_pair, "AB", strict=True))
    logic.choose(Role.CBCT, cbct)
    logic.change_settings(eta=17)
    logic.make_sct()
    logic.compare_with(ct)
    logic.change_settings(eta=33)
    logic.settle()
    logic.translate()
    logic.settle(lambda: logic.case.stream and logic.case.stream.volume.node)
    before, path = choices(), tmp_path / "scene.mrb"
    assert scene.WriteToMRB(str(path))
    with zipfile.ZipFile(path) as files:
        saved = b"".join(files.read(name) for name in files.namelist() if name.endswith(".mrml"))
    assert [word for word in (b"secret", b"127.0.0.1", b"UNFINISHED", b"PREVIEW") if word in saved] == []

    scene.Clear(False)
    assert choices() == Choices() and scene.ReadFromMRB(str(path))
    logic.settle()
    assert choices() == before and len(volumes()) == 4
    assert str(logic.case.sct.settings) == "fgdm, η 17, T̃ 4" and logic.case.registered_ct
    (tmp_path / "out").mkdir()
    assert_equal_results(voxels(export(logic, tmp_path / "out")[0]), array(chosen(Role.SCT)))


def test_format_1_stays_readable_and_a_later_one_is_not_guessed_at(scene):
    choices_1 = (
        '{"format": 1, "model": "stylenet", "values": {"steps": 3}, "registration": "rigid", "segments_on": "cbct", '
        '"shown": "low_band", "beside": "difference", "window": "lung", "cbct_share": 0.5, "added_later": 1}'
    )
    record_1 = (
        '{"format": 1, "cbct_checksum": 7, "checksum": 8, "model": "fgdm", "values": {"eta": 5}, "server_version": '
        '"0.1", "hu_offset": 1024, "notes": ["A note."], "findings": [], "registration": "rigid"}'
    )
    parameter_node().SetParameter("Choices", choices_1)
    assert choices() == Choices("stylenet", {"steps": 3}, "rigid", "cbct", "low_band", "difference", "lung", 0.5)
    assert from_text(Record, record_1) == Record(7, 8, "fgdm", {"eta": 5}, "0.1", 1024, ["A note."], [], "rigid")
    parameter_node().SetParameter("Choices", choices_1.replace('"format": 1', '"format": 2'))
    assert choices() == Choices() and are_choices_unreadable()
