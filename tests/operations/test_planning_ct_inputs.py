"""A planning CT's offset, and the label maps that are drawn on it."""

import json

import numpy as np
import pytest
import requests
import SimpleITK as sitk
from helpers import image_like, run_in_process, voxels

import clearcone
from clearcone import InputError, Structures

QUICK = {"model": "shading", "registration": "none"}
QUICK_WORDS = ["--model", "shading", "--registration", "none"]


@pytest.fixture(scope="module")
def pair(cbct, ct):
    return [image[::2, ::2, 2:4] for image in (cbct, ct)]


@pytest.fixture
def segmentation(pair, tmp_path):
    """As Slicer saves three segments, of which two overlap, and one lies in the air."""
    layers = np.zeros((*voxels(pair[1]).shape, 2), np.uint8)
    layers[:, 80:90, 90:110, 0], layers[:, 85:95, 90:100, 1], layers[:, :4, :4, 0] = 1, 1, 2
    x, y, z = pair[1].GetSpacing()
    segments = [("Tumeur é", 0, 1), ("PTV <5 mm>", 1, 1), ("Marker", 0, 2)]
    lines = [
        *("NRRD0004", "type: unsigned char", "dimension: 4", "space: left-posterior-superior", "sizes: 2 192 192 2"),
        *(f"space directions: none ({x},0,0) (0,{y},0) (0,0,{z})", "kinds: list domain domain domain"),
        *("encoding: raw", f"space origin: ({','.join(map(str, pair[1].GetOrigin()))})"),
        *(
            f"Segment{number}_{field}:={value}"
            for number, segment in enumerate(segments)
            for field, value in zip(("ID", "Name", "Layer", "LabelValue"), (number, *segment), strict=True)
        ),
    ]
    (tmp_path / "s.seg.nrrd").write_bytes("\n".join([*lines, "", ""]).encode() + layers.tobytes())
    return tmp_path / "s.seg.nrrd"


def files(pair, folder):
    for name, image in zip(("cbct", "ct"), pair, strict=True):
        clearcone.write_volume(image, folder / f"{name}.nrrd")
    return folder / "cbct.nrrd", folder / "ct.nrrd"


def test_an_evident_offset_in_the_planning_ct_is_taken_off(pair):
    cbct, ct = pair
    assert np.array_equal(voxels(clearcone.register(cbct, ct + 1024, **QUICK).ct), voxels(ct))


def test_an_unclear_offset_gets_advice_that_reaches_the_planning_ct(pair, server, tmp_path):
    cbct, ct = files([pair[0], pair[1] + 2000], tmp_path)
    words = ["register", cbct, ct, *QUICK_WORDS, "--out", tmp_path / "out"]
    refusal = run_in_process(*words)
    assert "The planning CT cannot be used" in refusal and "--ct-hu-offset" in refusal
    assert not run_in_process(*words, "--ct-hu-offset", 2000)
    assert np.array_equal(voxels(clearcone.read_volume(tmp_path / "out" / "registered_ct.nii.gz")), voxels(pair[1]))
    cbct_id, ct_id = (server.upload(path).rpartition("/")[2] for path in (cbct, ct))
    replies = [
        requests.post(f"{server.url}/infer/register?session_id={cbct_id}", {"params": json.dumps(QUICK | more)})
        for more in ({"ct": ct_id}, {"ct": ct_id, "ct_hu_offset": 2000})
    ]
    assert (replies[0].json()["code"], replies[1].status_code) == ("ct_not_hu", 200)


def test_a_layered_segmentation_is_scored_and_carried_over_with_its_names(pair, segmentation, tmp_path, capsys):
    words = [*files(pair, tmp_path), *QUICK_WORDS, "--labels", segmentation, "--out", tmp_path / "out"]
    assert not run_in_process("compare", *words)
    figures = json.loads((tmp_path / "out" / "metrics.json").read_text("utf-8"))
    assert {name: row["voxels"] for name, row in figures["sct"]["structures"].items()} == {
        "Tumeur é": 400,
        "PTV <5 mm>": 200,
    }
    assert "outside the compared region: Marker." in capsys.readouterr().out
    carried = Structures.of(clearcone.read_volume(tmp_path / "out" / "registered_labels.seg.nrrd"))
    assert carried.members == Structures.of(clearcone.read_volume(segmentation)).members
    assert [np.count_nonzero(voxels(layer)) for layer in carried.layers] == [432, 200]


def test_the_server_takes_a_layered_segmentation_as_labels_and_not_as_a_scan(pair, segmentation, server, tmp_path):
    cbct, ct, labels = (server.upload(path).rpartition("/")[2] for path in (*files(pair, tmp_path), segmentation))
    parameters = {"params": json.dumps(QUICK | {"ct": ct, "labels": labels})}
    figures = requests.post(f"{server.url}/infer/compare?session_id={cbct}&output=json", parameters).json()
    assert list(figures["sct"]["structures"]) == ["Tumeur é", "PTV <5 mm>"]
    assert requests.post(f"{server.url}/infer/shading?session_id={labels}").status_code == 400


def test_a_label_map_that_misses_the_ct_or_is_empty_is_refused(pair):
    labels = image_like((voxels(pair[1]) > 200).astype(np.uint8), pair[1])
    with pytest.raises(InputError, match="is empty"):
        clearcone.register(*pair, labels=labels * 0, **QUICK)
    labels.SetOrigin((0, 0, 500))
    with pytest.raises(InputError, match="drawn on another scan"):
        clearcone.compare(*pair, labels=labels, **QUICK)
    with pytest.raises(InputError, match="one whole number"):
        clearcone.register(*pair, labels=sitk.Compose(labels, labels, labels), **QUICK)
