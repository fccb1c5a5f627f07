import json

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from helpers import image_like, printed_by, torchrun, voxels
from monai.metrics import FIDMetric, SSIMMetric

import clearcone
from clearcone.formats.density_csv import parse_density_table
from clearcone.quality.comparison import metrics
from clearcone.quality.comparison.thickness import Beams
from clearcone.quality.evaluation import features
from clearcone.quality.evaluation.features import frechet_distance, nearest_neighbour_accuracy
from clearcone.quality.evaluation.run import score_dataset
from clearcone.records.geometry import AxialView
from clearcone.settings import Settings
from clearcone.synthesis.stack import Stack

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.uniform(-1000, 1000, (12, 40, 40)).astype(np.float32)
NOISY = TRUTH + RANDOM.normal(0, 300, TRUTH.shape).astype(np.float32)
EVERYWHERE = np.ones(TRUTH.shape, bool)


def test_mae_is_unclipped_and_psnr_is_clipped():
    true, high = np.full((1, 1, 2), 2900, np.float32), np.full((1, 1, 2), 4000, np.float32)
    assert metrics.errors_hu(high, true, true > 0)["mae_hu"] == 1100
    assert metrics.psnr_db(high, true, true > 0) == pytest.approx(20 * np.log10(4024 / 100))


def test_ssim_matches_monais_uniform_window():
    reference = SSIMMetric(3, data_range=4024, kernel_type="uniform", win_size=7)
    expected = reference(*(torch.tensor(image.clip(-1024, 3000) + 1024)[None, None] for image in (NOISY, TRUTH)))
    assert metrics.ssim(NOISY, TRUTH, EVERYWHERE) == pytest.approx(expected.item(), abs=1e-3)


def test_ms_ssim_feels_a_shift_in_density_and_nothing_outside_the_mask():
    mask = EVERYWHERE.copy()
    mask[..., :10] = False
    assert metrics.ms_ssim(np.where(mask, TRUTH, NOISY), TRUTH, mask) == pytest.approx(1, abs=1e-4)
    assert metrics.ms_ssim(TRUTH + 400, TRUTH, mask) < 0.97


def test_the_figures_are_those_of_synthrads_own_code():
    """The values are from `ImageMetrics.score_patient` in github.com/SynthRAD2025/metrics, at commit 0beef65."""
    z, y, x = np.indices((20, 110, 101), dtype=np.float32)
    ct = 600 * np.sin(x / 5) * np.cos(y / 9) + 40 * z - 300 + 3500 * (np.hypot(x - 40, y - 60) < 5)
    sct, mask = 0.9 * ct + 60 + 150 * np.sin(x * y / 40 + z), np.hypot(x - 45, y - 55) < 40 + z / 2
    images = sct.astype(np.float32), ct.astype(np.float32), mask
    ours = metrics.ms_ssim(*images), metrics.psnr_db(*images), metrics.errors_hu(*images)["mae_hu"]
    assert ours == pytest.approx((0.9768611, 30.351987, 106.60487), rel=1e-5)


def test_the_frequency_error_peaks_at_the_errors_frequency():
    flat = np.zeros((2, 100, 100), np.float32)
    curve = metrics.frequency_error(flat + 50 * np.sin(2 * np.pi * 0.21 * np.arange(100)), flat, flat == 0, (1.0, 1.0))
    assert metrics.FREQUENCY_EDGES_PER_MM[np.argmax(curve)] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("position", "front_degrees", "left_degrees"),
    [("HFS", 0, 90), ("FFS", 0, 270), ("HFP", 180, 270), ("FFP", 180, 90), ("HFDR", 270, 0), ("FFDL", 270, 180)],
)
def test_thickness_follows_the_table_and_how_the_patient_lies(position, front_degrees, left_degrees):
    stack = Stack(np.full((1, 201, 101), -1000, np.float32), (1.0, 2.0), 3.0)
    stack.hu[:, stack.distance_mm(100, 50) < 80] = 0
    stack.hu[:, 30:50, 45:56] = 1000  # bone at the front
    stack.hu[:, 90:111, 70:80] = -1000  # gas on the left
    table, everywhere = parse_density_table("-1000,0\n0,1\n1000,1.5", "table"), stack.hu > -2000
    beams = Beams(AxialView(stack.as_scan().image), everywhere, np.array([0, 100, 50]), position, table)
    [thickness_mm] = beams.thickness_mm(beams.scan(stack), beams.mask(everywhere))
    degrees = np.array([front_degrees, left_degrees, (front_degrees + 180) % 360])
    assert thickness_mm[degrees // 5] == pytest.approx([90, 60, 80], abs=1.1)


def test_compare_leaves_out_what_the_ct_lacks_and_reports_each_label(cbct, ct, sct, tmp_path):
    labels = np.zeros(voxels(ct).shape, np.uint8)
    labels[:, 160:180, 195:225] = 7
    for name, image in (("cbct", cbct), ("ct", ct[:, :, :4]), ("labels", image_like(labels, ct))):
        clearcone.write_volume(image, tmp_path / f"{name}.nii")
    words = ["cbct.nii", "ct.nii", "--registration", "none", "--labels", "labels.nii", "--tolerance", "mae_hu=1"]
    printed_by("compare", *words, "--out", "out", cwd=tmp_path)
    figures = json.loads((tmp_path / "out" / "metrics.json").read_text())
    region, error = voxels(sitk.ReadImage(tmp_path / "out" / "compared_region.nii.gz")) > 0, voxels(sct) - voxels(ct)
    assert not region[4:].any()
    assert figures["sct"]["mae_hu"] == pytest.approx(np.abs(error)[region].mean(), abs=0.01)
    assert figures["sct"]["structures"]["7"]["mean_error_hu"] == pytest.approx(
        error[:4][labels[:4] > 0].mean(), abs=0.01
    )
    assert figures["sct"]["ssim"] > figures["cbct"]["ssim"]
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Outside tolerance" in page
    assert f"{figures['sct']['mae_hu']:.1f} HU" in page


def test_evaluate_lists_a_bad_case_resumes_and_shares_cases_out(cbct, ct, tmp_path):
    for case in ("a", "b", "bad"):
        for name, image in (("cbct", cbct), ("ct", ct)):
            clearcone.write_volume(image[:, :, :1], tmp_path / "cases" / case / f"{name}.mha")
    (tmp_path / "cases" / "bad" / "ct.mha").write_text("no image")
    words = [
        "evaluate",
        tmp_path / "cases",
        "--out",
        tmp_path / "out",
        "--model",
        "fgdm",
        "--no-fid",
        "--device",
        "cpu",
    ]
    shared = torchrun("-m", "clearcone", *words)
    assert "over 2 case(s)" in shared
    assert "Left out bad" in shared
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "out" / "scores").glob("?" * 24 + ".json")}
    assert printed_by(*words) == shared
    assert all(path.stat().st_mtime_ns == when for path, when in written.items())
    figures = json.loads((tmp_path / "out" / "evaluation.json").read_text())
    assert figures["models"]["fgdm"]["mae_hu"] < figures["models"]["CBCT"]["mae_hu"]
    assert figures["sweeps"]["fgdm, steps 1"]["source_ssim"] > figures["sweeps"]["fgdm, steps 5"]["source_ssim"]


def test_each_slider_setting_gets_an_fid_of_its_own(cbct, ct, tmp_path, monkeypatch):
    for name, image in (("cbct", cbct), ("ct", ct)):
        clearcone.write_volume(image[:, :, :2], tmp_path / "cases" / "a" / f"{name}.mha")
    monkeypatch.setattr(features, "feature_network", lambda: lambda hu: np.diff(hu).std(2))
    scored = score_dataset(tmp_path / "cases", tmp_path / "out", ["fgdm"], Settings())
    assert scored.sweeps["fgdm, steps 4"]["fid"] == pytest.approx(scored.models["fgdm"]["fid"], rel=0.01)
    assert len({row["fid"] for setting, row in scored.sweeps.items() if "steps" in setting}) == 5


def test_fid_matches_monai_and_one_nearest_neighbour_tells_sets_apart():
    one, same, other = RANDOM.normal(size=(3, 200, 6))
    other = 2 * other + 5
    assert frechet_distance(one, other) == pytest.approx(
        FIDMetric()(torch.tensor(one), torch.tensor(other)).item(), rel=1e-4
    )
    assert [nearest_neighbour_accuracy(one, second) for second in (same, other)] == pytest.approx([0.5, 1], abs=0.08)
