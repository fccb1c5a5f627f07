"""What an exported series says about its patient, its source and itself."""

import hashlib
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from helpers import grid_of, printed_by, run_in_process, voxels, write_dicom

import clearcone
from clearcone import Header, InputError, Scan
from clearcone.translators.bundles import WEIGHTS, Bundle

pytestmark = pytest.mark.filterwarnings("ignore:.*(patient position|patient ID|tilted or not square)")

IDENTITY = {"PatientID": "42", "PatientPosition": "HFS", "StudyInstanceUID": "1.2.3", "FrameOfReferenceUID": "1.2.4"}
JAPANESE = b"Yamada^Tarou=\x1b$B;3ED\x1b(B^\x1b$BB@O:\x1b(B"


@pytest.fixture(scope="module")
def small(cbct):
    return sitk.BinShrink(cbct[:, :, 2:4], (4, 4, 1))


@pytest.fixture
def exported(small, tmp_path_factory):
    """The first file that is exported from a CBCT with these attributes."""

    def export(source=None, **options):
        folder = tmp_path_factory.mktemp("export")
        write_dicom(small, folder / "cbct", **IDENTITY | (source or {}))
        cbct = clearcone.read_scan(folder / "cbct")
        clearcone.export(cbct, model="shading", registration="none", **options).write(folder / "out")
        return pydicom.dcmread(folder / "out" / "dicom" / "CT0001.dcm")

    return export


def test_an_export_has_its_cbcts_time_and_refers_to_it(exported):
    source = {"AcquisitionDate": "20260304", "AcquisitionTime": "101112.5", "SeriesInstanceUID": "1.2.5"}
    file = exported(source | {"SeriesDate": "20260305", "IssuerOfPatientID": "North"})
    assert {file.get(f"{event}Date") for event in ("Acquisition", "Series", "Content", "Study")} == {"20260304"}
    assert (file.AcquisitionTime, file.IssuerOfPatientID, file.StudyID) == ("101112.5", "North", "1")
    [related] = file.RelatedSeriesSequence
    assert (related.StudyInstanceUID, related.SeriesInstanceUID) == ("1.2.3", "1.2.5")


def test_fractions_and_filled_exports_are_told_apart(exported, small):
    first, second = ({"SeriesDate": day, "SeriesTime": "0830"} for day in ("20260304", "20260305"))
    files = [exported(first), exported(first, fill_from=small), exported(second)]
    assert [file.SeriesDescription for file in files] == [
        "Synthetic CT 2026-03-04 08:30:00 unfilled, CBCT 1",
        "Synthetic CT 2026-03-04 08:30:00 filled, CBCT 1",
        "Synthetic CT 2026-03-05 08:30:00 unfilled, CBCT 1",
    ]
    assert files[0].SeriesNumber < files[1].SeriesNumber < files[2].SeriesNumber


@pytest.mark.filterwarnings("ignore:.*was taken off")
def test_the_derivation_has_the_weights_hash_and_the_offset(exported):
    weights = (Bundle.find("shading").folder / WEIGHTS).read_bytes()
    derivation = exported({"RescaleIntercept": 0}).DerivationDescription
    assert hashlib.sha256(weights).hexdigest()[:16] in derivation
    assert "HU offset 1024" in derivation


@pytest.mark.parametrize(
    ("position", "cosines"),
    {
        "HFS": [1, 0, 0, 0, 1, 0],
        "HFP": [-1, 0, 0, 0, -1, 0],
        "FFS": [-1, 0, 0, 0, 1, 0],
        "FFP": [1, 0, 0, 0, -1, 0],
        "HFDL": [0, -1, 0, 1, 0, 0],
        "HFDR": [0, 1, 0, -1, 0, 0],
        "FFDL": [0, 1, 0, 1, 0, 0],
        "FFDR": [0, -1, 0, -1, 0, 0],
    }.items(),
)
def test_the_orientation_suits_the_position_and_no_voxel_moves(small, tmp_path, position, cosines):
    clearcone.write_volume(sitk.DICOMOrient(small, "RAS"), tmp_path / "out", {"PatientPosition": position})
    assert pydicom.dcmread(tmp_path / "out" / "CT0001.dcm").ImageOrientationPatient == cosines
    assert np.array_equal(voxels(sitk.Resample(clearcone.read_volume(tmp_path / "out"), small)), voxels(small))


def test_another_patient_id_gets_a_new_study(exported):
    source = {"IssuerOfPatientID": "North", "AccessionNumber": "A1"}
    same, other = (exported(source, identity={"PatientID": patient}) for patient in ("42", "43"))
    assert (same.StudyInstanceUID, same.AccessionNumber) == ("1.2.3", "A1")
    assert (other.PatientID, other.AccessionNumber) == ("43", "")
    assert other.StudyInstanceUID != "1.2.3"
    assert not {"IssuerOfPatientID", "RelatedSeriesSequence"} & set(other.dir())
    with pytest.raises(InputError, match="new study"):
        exported(identity={"PatientID": "43", "StudyInstanceUID": "1.2.3"})


@pytest.mark.parametrize(
    ("character_set", "name"),
    [
        (None, "Muñoz^José".encode()),
        (None, "Muñoz^José".encode("latin-1")),
        ("ISO_IR 100", "Muñoz^José".encode("latin-1")),
        ("GB18030", "Wang^XiaoDong=王^小东".encode("gb18030")),
        (["", "ISO 2022 IR 87"], JAPANESE),
    ],
)
def test_a_name_keeps_its_bytes_and_its_character_set(exported, character_set, name):
    file = exported({"PatientName": name} | ({"SpecificCharacterSet": character_set} if character_set else {}))
    assert file.get_item("PatientName").value.rstrip() == name
    assert file.get("SpecificCharacterSet") == character_set


@pytest.mark.parametrize(
    ("character_set", "name", "new_text", "declared"),
    [
        ("ISO_IR 100", "Muñoz".encode("latin-1"), "Küste", "ISO_IR 100"),
        ("ISO_IR 100", "Muñoz".encode("latin-1"), "Łódź", "ISO_IR 192"),
        (None, "Muñoz".encode(), "Küste", "ISO_IR 192"),
    ],
)
def test_utf_8_is_declared_only_when_new_text_needs_it(exported, character_set, name, new_text, declared):
    source = {"PatientName": name} | ({"SpecificCharacterSet": character_set} if character_set else {})
    file = exported(source, identity={"StudyDescription": new_text})
    assert (file.SpecificCharacterSet, file.PatientName, file.StudyDescription) == (declared, "Muñoz", new_text)


def test_a_name_in_an_unknown_character_set_is_not_guessed_at(exported):
    with pytest.raises(InputError, match="do not declare"):
        exported({"PatientName": "Muñoz".encode("latin-1")}, identity={"StudyDescription": "Küste"})


def test_an_empty_patient_id_is_pointed_out(small, tmp_path):
    with pytest.warns(UserWarning, match="no patient ID"):
        clearcone.write_volume(small, tmp_path / "out")
    notes = clearcone.export(Scan(small, Header(identity=IDENTITY)), model="shading").notes
    assert not any("patient" in note for note in notes)


def test_a_plain_image_is_written_without_its_patient_and_a_scan_with(small, tmp_path):
    write_dicom(small, tmp_path / "cbct", PatientName="Doe^Jane", **IDENTITY)
    for name, read in (("plain", clearcone.read_volume), ("scan", clearcone.read_scan)):
        clearcone.write_volume(clearcone.translate(read(tmp_path / "cbct"), "shading"), tmp_path / name)
    names = [pydicom.dcmread(tmp_path / name / "CT0001.dcm").PatientName for name in ("plain", "scan")]
    assert names == ["", "Doe^Jane"]
    sitk.WriteImage(clearcone.read_volume(tmp_path / "cbct"), tmp_path / "copy.nrrd")
    assert b"Jane" not in (tmp_path / "copy.nrrd").read_bytes()


def test_only_a_synthetic_ct_is_written_as_one(small, tmp_path):
    write_dicom(small, tmp_path / "mr", Modality="MR")
    write_dicom(small, tmp_path / "cbct")
    for image in (clearcone.read_volume(tmp_path / "mr"), clearcone.read_scan(tmp_path / "cbct"), sitk.Abs(small)):
        with pytest.raises(InputError) as refusal:
            clearcone.write_volume(image, tmp_path / "out")
        assert refusal.value.code is clearcone.Code.WRONG_KIND_OF_SCAN
    assert not (tmp_path / "out").exists()


def test_the_site_sets_the_equipment_and_a_tag_goes_over_it(small, tmp_path):
    write_dicom(small, tmp_path / "cbct", KVP=125, StationName="LINAC", **IDENTITY)
    site = tmp_path / "site.toml"
    site.write_text('[equipment]\nstation = "CT1"\nmodel = "Big Bore"\nserial_number = 7321\nkvp = 120\n')
    words = ["--site", site, "--model", "shading", "--tag", "StationName=CT2"]
    assert not run_in_process("export", tmp_path / "cbct", "--out", tmp_path / "export", *words)
    assert not run_in_process("translate", tmp_path / "cbct", tmp_path / "translated", *words)
    for folder in ("export/dicom", "translated"):
        file = pydicom.dcmread(tmp_path / folder / "CT0001.dcm")
        assert (file.StationName, file.ManufacturerModelName, file.DeviceSerialNumber) == ("CT2", "Big Bore", "7321")
        assert file.KVP == 120


@pytest.mark.parametrize("degrees", [0, 8])
def test_a_tilted_or_oblong_grid_can_be_exported_square_and_axial(ct, tmp_path, degrees):
    source = sitk.BinShrink(sitk.Tile([ct] * 3, (1, 1, 0)), (2, 3, 1))[10:-10, 10:-10, :]
    source.SetDirection(sitk.Euler3DTransform((0, 0, 0), np.radians(degrees), 0, np.radians(degrees)).GetMatrix())
    export = clearcone.export(source, model="shading", square_grid=True, identity=IDENTITY)
    export.write(tmp_path / "out")
    square, own = clearcone.read_volume(tmp_path / "out" / "dicom"), export.sct.image
    assert not any("square" in note for note in export.notes)
    assert square.GetDirection() == (1, 0, 0, 0, 1, 0, 0, 0, 1)
    assert (square.GetWidth(), square.GetSpacing()) == (square.GetHeight(), pytest.approx((2.5, 2.5, 3)))
    masses = [(voxels(image) + 1000).sum() * np.prod(image.GetSpacing()) for image in (square, own)]
    assert masses[0] == pytest.approx(masses[1], rel=0.01)
    assert np.abs(voxels(sitk.Resample(square, own, defaultPixelValue=-1000)) - voxels(own))[2:-2].mean() < 15


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_an_export_is_clean_under_dciodvfy(exported):
    file = exported({"SeriesDate": "20260304", "SeriesTime": "0830", "PatientName": "Doe^Jane"})
    verdict = subprocess.run(["dciodvfy", file.filename], capture_output=True, text=True).stderr
    assert "CTImage" in verdict
    assert "Error" not in verdict


def test_dicom_keeps_the_patient_and_study_and_nothing_stale(cbct, sct, tmp_path):
    stale = {"PixelPaddingValue": 24, "StationName": "LINAC", "PatientBirthDate": "19001399"}
    source = write_dicom(
        cbct, tmp_path / "in", SpecificCharacterSet="ISO_IR 100", PatientName="Tést^Ü", **IDENTITY, **stale
    )
    printed_by("translate", tmp_path / "in", tmp_path / "out", "--tag", "StudyID=7")
    files = [pydicom.dcmread(path) for path in sorted((tmp_path / "out").iterdir())]
    first = files[0]
    assert {name: first.get(name) for name in IDENTITY} == IDENTITY
    assert (first.PatientName, first.StudyID, first.PatientBirthDate) == ("Tést^Ü", "7", "")
    assert not {"PixelPaddingValue", "StationName"} & set(first.dir())
    assert first.ImageType == ["DERIVED", "SECONDARY", "AXIAL"]
    assert "eta 10.0, steps 4" in first.DerivationDescription
    assert first.SeriesInstanceUID != pydicom.dcmread(source[0]).SeriesInstanceUID
    assert len({file.SOPInstanceUID for file in files}) == 6
    assert np.array_equal(voxels(clearcone.read_volume(tmp_path / "out")), voxels(sct))


@pytest.mark.parametrize("orientation", ["LPS", "RAS", "LPI", "PIR"])
def test_an_oblique_grid_reads_back_voxel_for_voxel_with_short_decimals(sct, tmp_path, orientation):
    tilted = sct[100:140, 100:160, :]
    tilted.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.1, -0.05, 0.2).GetMatrix())
    tilted.SetOrigin((-1 / 3, 1e-7 / 3, -1234.56789012345678))
    tilted.SetSpacing((1 / 3, 2 / 3, 7 / 3))
    clearcone.write_volume(sitk.DICOMOrient(tilted, orientation), tmp_path / "out")
    again = clearcone.read_volume(tmp_path / "out")
    assert np.array_equal(voxels(again), voxels(tilted))
    assert np.concatenate(grid_of(again)) == pytest.approx(np.concatenate(grid_of(tilted)), abs=1e-6)
    file = pydicom.dcmread(tmp_path / "out" / "CT0002.dcm")
    assert max(len(str(number)) for number in (*file.ImagePositionPatient, *file.ImageOrientationPatient)) <= 16


@pytest.mark.parametrize("word", ["Modality=MR", "StudyDate=20270231", "PatientPosition=supine"])
def test_a_wrong_tag_is_refused(sct, word):
    with pytest.raises(InputError, match=word.partition("=")[0]):
        clearcone.export(sct, identity=dict([word.split("=")]))
