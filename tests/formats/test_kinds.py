import tarfile

import pytest
from helpers import write_dicom

import clearcone
from clearcone import Kind
from clearcone.formats.kinds import kind_by_header, kind_by_names
from clearcone.formats.search import find_scans
from clearcone.quality.commissioning.cases import find_cases
from clearcone.quality.commissioning.roles import Role
from clearcone.training.sources import find_sources


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("CT_CBCT/cbct_fx1.nii.gz", Kind.CBCT),
        ("CBCT/planningCT.nii", Kind.CT),
        ("cbct/pCT_3.nii", Kind.CT),
        ("ct/validation/abdomen_direct.nii", Kind.CT),
        ("daily-CBCT/Pancreatic-CT-CBCT-SEG/1.nii", Kind.CBCT),
        ("RECTUM/acting.nii", None),
    ],
)
def test_the_innermost_name_that_speaks_decides(path, kind):
    assert kind_by_names(path.split("/")) is kind


@pytest.mark.parametrize(
    ("attributes", "kind"),
    [
        ({"ManufacturerModelName": "Halcyon - PVA"}, Kind.CBCT),
        ({"SeriesDescription": "kV CBCT Pelvis"}, Kind.CBCT),
        ({"ManufacturerModelName": "SOMATOM go.Sim", "SeriesDescription": "Reference for CBCT"}, Kind.CT),
        ({"SpiralPitchFactor": "0.8"}, Kind.CT),
        ({"SeriesDescription": "CT Pelvis", "SpiralPitchFactor": "0.0"}, None),
        ({"DerivationDescription": "Synthetic CT. ClearCone", "ManufacturerModelName": "Aquilion"}, Kind.SYNTHETIC_CT),
    ],
)
def test_a_header_tells_the_kind_only_where_it_can(attributes, kind):
    assert kind_by_header(lambda keyword: attributes.get(keyword, "")) is kind


def test_commissioning_and_training_agree_on_every_scan(ct, tmp_path):
    clearcone.write_volume(ct[:, :, :1], tmp_path / "CT_CBCT" / "cbct_fx1.nii.gz")
    clearcone.write_volume(ct[:, :, :1], tmp_path / "CT_CBCT" / "ct_plan.nii.gz")
    write_dicom(ct[:, :, :1], tmp_path / "cbct-export" / "1", ManufacturerModelName="Brilliance Big Bore")
    for_training = {str(source.scan.path): source.is_cbct for source in find_sources(tmp_path, "ct")}
    assert for_training == {"CT_CBCT/cbct_fx1.nii.gz": True, "CT_CBCT/ct_plan.nii.gz": False, "cbct-export/1": False}
    assert {str(case.scan.path): case.role is not Role.CT for case in find_cases(tmp_path)} == for_training


def test_the_vendors_series_are_known_by_their_headers(real_data, tmp_path):
    for name in ("dicom/elekta_xvi_three_slices", "dicom/varian_obi_catphan504", "rt/pancreas"):
        with tarfile.open(real_data / f"{name}.tar.xz") as archive:
            archive.extractall(tmp_path, filter="data")
    kinds = {scan.path.name: scan.header.kind for scan in find_scans(tmp_path)}
    assert kinds.pop("planning_ct") is Kind.CT
    assert list(kinds.values()) == [Kind.CBCT] * 3
