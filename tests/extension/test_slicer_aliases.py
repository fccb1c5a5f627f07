"""What is left of a DICOM file on its way to the server, and what it gets back."""

import io

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from helpers import write_dicom
from pydicom import uid

from clearcone.formats.dicom.objects import item
from clearcone.formats.dicom.plan import read_plan
from ClearConeLib.scene.aliases import Aliases
from ClearConeLib.scene.anonymiser import Anonymiser
from ClearConeLib.scene.dicom_files import read_header, text_of, with_attributes
from ClearConeLib.scene.sources import CourseFile

NAMES = {  # the standard's own examples, and Thai
    "": "Muñoz^José".encode(),
    "ISO_IR 100": "Buc^Jérôme".encode("latin-1"),
    "\\ISO 2022 IR 87": b"Yamada^Tarou=\x1b$B;3ED\x1b(B^\x1b$BB@O:\x1b(B=\x1b$B$d$^$@\x1b(B^\x1b$B$?$m$&\x1b(B",
    "ISO 2022 IR 13\\ISO 2022 IR 87": b"\xd4\xcf\xc0\xde^\xc0\xdb\xb3=\x1b$B;3ED\x1b(J^\x1b$BB@O:\x1b(J",
    "\\ISO 2022 IR 149": b"Hong^Gildong=\x1b$)C\xfb\xf3^\x1b$)C\xd1\xce\xd4\xd7",
    "ISO_IR 166": b"\xb9\xd2\xc1\xca\xa1\xd8\xc5^\xaa\xd7\xe8\xcd",
}


@pytest.fixture
def write(tmp_path):
    def write(name="slice", **attributes):
        return write_dicom(sitk.Image(4, 4, 1, sitk.sitkInt16), tmp_path / name, **attributes)[0]

    return write


def read(content):
    return pydicom.dcmread(io.BytesIO(content))


@pytest.mark.parametrize("character_set", NAMES)
def test_a_name_comes_back_in_its_own_bytes_or_else_in_utf_8(write, character_set):
    declared = {"SpecificCharacterSet": character_set.split("\\")} if character_set else {}
    source = write(PatientName=NAMES[character_set], **declared)
    plain = read(with_attributes(pydicom.dcmread(write("plain")), source, ["PatientName"]))
    assert plain.get_item("PatientName").value.rstrip() == NAMES[character_set]
    assert text_of(plain, "SpecificCharacterSet") == character_set
    foreign = pydicom.dcmread(write("foreign", SpecificCharacterSet="ISO_IR 192", InstitutionName="Łódź"))
    mixed = read(with_attributes(foreign, source, ["PatientName"]))
    assert (mixed.InstitutionName, str(mixed.PatientName)) == ("Łódź", str(read_header(source).PatientName))


def test_no_name_or_id_is_sent_from_wherever_it_stands(write):
    secrets = {
        "PatientName": "Doe^Jane",
        "PatientID": "86420",
        "PatientBirthDate": "19510203",
        "PatientWeight": "77.125",
    }
    secrets |= {"StudyInstanceUID": "1.2.826.86420.1", "ImageComments": "Jane's", "OperatorsName": "Roe^Richard"}
    secrets |= {"AccessionNumber": "A-97531", "SeriesDescription": "CBCT of Mrs Poe", "RTPlanLabel": "Poe left"}
    rois = [item(ROIName=name) for name in ("PTV_doe", "Duodenum", "Boost86420")]
    file = pydicom.dcmread(path := write(**secrets, StructureSetROISequence=rois, IconImageSequence=[item()]))
    file.IconImageSequence[0].add_new("PixelData", "OB", b"Poe ")
    file.private_block(0x0009, "A maker", create=True).add_new(1, "LO", "Jane")
    file.preamble, file.file_meta.SourceApplicationEntityTitle = b"Jane" * 32, "ROE"
    file.save_as(path)
    sent = (anonymiser := Anonymiser()).anonymised(path)
    words = (b"jane", b"doe", b"poe", b"roe", b"86420", b"19510203", b"77.125", b"97531", file.SOPInstanceUID.encode())
    assert [word for word in words if word in sent.lower()] == []
    assert (read(sent).SeriesDescription, read(sent).PixelData) == ("CBCT", file.PixelData)
    assert read(sent).StructureSetROISequence[1].ROIName == "Duodenum"
    back = read(anonymiser.restored(sent))
    assert [one.ROIName for one in back.StructureSetROISequence] == [one.ROIName for one in rois]
    for keyword in ("PatientName", "PatientID", "PatientBirthDate", "StudyInstanceUID", "AccessionNumber"):
        assert back[keyword].value == secrets[keyword]


def test_patients_who_differ_still_differ(write):
    anonymiser, births = Anonymiser(), ("19510203", "19510203", "19620304")
    sent = [read(anonymiser.anonymised(write(PatientID=birth[:4], PatientBirthDate=birth))) for birth in births]
    for keyword in ("PatientID", "PatientBirthDate"):
        assert sent[0][keyword].value == sent[1][keyword].value != sent[2][keyword].value


def test_screenshots_and_stray_files_are_not_sent(write, tmp_path):
    (tmp_path / "notes.txt").write_text("Jane Doe")
    unfit = [
        write(SOPClassUID=uid.SecondaryCaptureImageStorage),
        write(BurnedInAnnotation="YES"),
        tmp_path / "notes.txt",
    ]
    assert CourseFile.read(write()) and not any(map(CourseFile.read, unfit))


def test_a_page_gets_names_back_as_text():
    aliases = Aliases()
    alias = aliases.of_text('<b>"')
    footer = "".join(f"\\{ord(letter):06x}" for letter in alias)
    page = aliases.restored_page(f'content: "{footer}"; <dd>{alias} 12.25.1')
    assert page == 'content: "\\00003c\\000062\\00003e\\000022"; <dd>&lt;b&gt;&quot; 12.25.1'


@pytest.mark.parametrize("name", ["vmat_plan.dcm", "proton_plan.dcm"])
def test_a_real_plan_is_the_same_plan_under_aliases(real_data, tmp_path, name):
    (tmp_path / name).write_bytes((anonymiser := Anonymiser()).anonymised(real_data / "rt" / name))
    own, sent = read_plan(real_data / "rt" / name), read_plan(tmp_path / name)
    assert (anonymiser.aliases.restored(sent.unmodelled), sent.prescription_gy) == (own.unmodelled, own.prescription_gy)
    for one, other in zip(own.beams, sent.beams, strict=True):
        assert one.meterset == other.meterset and np.array_equal(one.angles_degrees, other.angles_degrees)
        assert all(np.array_equal(a.positions_mm, b.positions_mm) for a, b in zip(one.banks, other.banks, strict=True))
