import shutil
import sys
import tarfile
from dataclasses import asdict, replace
from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk
from courses import cbct, planned, shift
from helpers import image_like, voxels

import clearcone
from clearcone.formats.dicom.series import find_series
from clearcone.quality.commissioning import run
from clearcone.quality.commissioning.phantom_qa import PhantomQa, QaFigure
from clearcone.quality.commissioning.whole_scan import WholeScan
from clearcone.records.scan import Scan
from clearcone.synthesis import registered_ct


def missed(qa):
    return {one.name: one.worst_case for one in qa.measures if not one.passed}


def test_an_insert_off_its_nominal_value_and_a_drift_are_missed():
    qa = PhantomQa("504", (QaFigure("Delrin", "HU", 300, 350, 365, 40), QaFigure("Noise", "HU", 10, 8)))
    assert not missed(qa.against(asdict(qa)))
    worse = PhantomQa("504", (replace(qa.figures[0], sct=320), replace(qa.figures[1], cbct=12.5)))
    assert missed(worse.against(asdict(qa))) == {
        "Delrin, from nominal": "sCT 320, CBCT 300",
        "Drift of the CBCT, of its limit": "Noise",
        "Drift of the sCT, of its limit": "Delrin",
    }


@pytest.fixture(scope="module")
def scans(real_data, tmp_path_factory):
    with tarfile.open(real_data / "dicom" / "varian_obi_catphan504.tar.xz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("catphan"), filter="data")
    return folder


def test_a_real_catphan_is_analysed_and_held_against_an_earlier_report(scans, tmp_path, monkeypatch):
    first = clearcone.commission(scans, sweep=False, model="shading")
    first.write(tmp_path / "first")
    # A quarter of the slices do for the second report, as pylinac is spared its work.
    monkeypatch.setattr(PhantomQa, "of", lambda *_: first.checked.scans[0].phantom)
    (tmp_path / "later").mkdir()
    for file in sorted(find_series(scans)[0].files, key=lambda file: file.ImagePositionPatient[2])[::4]:
        shutil.copy(file.filename, tmp_path / "later")
    again = clearcone.commission(tmp_path / "later", sweep=False, model="shading", earlier=tmp_path / "first")
    [scan] = again.checked.scans
    assert "OBI" in scan.about["machine"] and "kV" in scan.about["protocol"] and scan.about["date"] == "2012-06-26"
    figures = {one.name: one for one in scan.phantom.figures}
    assert (figures["Teflon"].cbct, figures["LDPE"].cbct) == pytest.approx((994, -94), abs=2)
    assert not missed(scan.phantom) and all(one.earlier == (one.cbct, one.sct) for one in figures.values())
    again.write(tmp_path / "second")
    assert "CatPhan 504, by pylinac" in (tmp_path / "second" / "report.html").read_text("utf-8")


def test_a_stretched_and_cupped_result_is_missed(scans):
    image = sitk.Cast(clearcone.read_scan(scans).image, sitk.sitkInt16)
    radius = np.hypot(*(np.indices(image.GetSize()[:2]) - 256))
    bad = image_like((voxels(image) - 60 * np.exp(-((radius / 40) ** 2))).astype(np.int16), image)
    bad.SetSpacing(np.multiply(image.GetSpacing(), (1.035, 1.035, 1)))
    names = set(missed(PhantomQa.of(Scan(image), Scan(bad), "504")))
    assert {"Uniformity, rim less centre, from nominal", "Distance between nodes, from nominal"} <= names


def test_without_pylinac_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylinac", None)
    with pytest.raises(clearcone.InputError, match='"phantom" extra'):
        PhantomQa.of(Scan(cbct()), Scan(cbct()))


def test_an_export_gets_its_planning_ct_registered_once_and_its_dose_checked(
    tmp_path, monkeypatch, remembered_registrations
):
    monkeypatch.setattr(run, "cbct_checks", lambda cbct, reference, model, _: [WholeScan(cbct, reference, model)])
    monkeypatch.setattr(registered_ct, "register", register := Mock(wraps=registered_ct.register))
    export = planned(tmp_path / "export")
    export.add_fraction(cbct(origin_shift_mm=(10, 0, 8))[:, :, 5:19], shift(-10, 0, -8))

    def figures(**options):
        checked = clearcone.commission(export.folder, sweep=False, model="shading", **options).checked
        return {measure.name: measure for _, measure in checked.judged()}

    good = figures()
    assert register.call_count == 1
    uncorrected = figures(shading=False)
    assert good["Error against the CT"].value < 30 < uncorrected["Error against the CT"].value
    assert good["Error of the plan's high dose"].passed and not uncorrected["Error of the plan's high dose"].passed
