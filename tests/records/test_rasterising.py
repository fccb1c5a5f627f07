import shutil
import subprocess
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from helpers import voxels
from scipy import ndimage

import clearcone
from clearcone.records.contours import Roi, StructureSet
from clearcone.records.header import Header
from clearcone.records.rasterising import label_maps, outlines_of, shares_of, volume_cc
from clearcone.records.scan import Scan

ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)
CENTRE_MM = (40.3, 50.6)


def scan(orientation="LPS", **header):
    image = sitk.Image([80, 90, 20], sitk.sitkInt16)
    image.SetSpacing((1.2, 1.2, 3))
    return Scan(sitk.DICOMOrient(image, orientation), Header(**header))


def rings(radius_mm, heights_mm=(12, 15, 18, 21)):
    circle = np.stack([np.cos(ANGLES), np.sin(ANGLES)], 1) * radius_mm + CENTRE_MM
    return tuple(np.insert(circle, 2, height_mm, axis=1) for height_mm in heights_mm)


@pytest.mark.parametrize("orientation", ["LPS", "RAI", "PSL"])
@pytest.mark.parametrize("radius_mm", [2, 6, 30])
def test_a_cylinder_has_its_volume_and_its_place(orientation, radius_mm):
    shares = shares_of(Roi(1, "rod", rings(radius_mm)), scan(orientation))
    assert volume_cc(shares) == pytest.approx(np.pi * radius_mm**2 * 12 / 1000, rel=0.01)
    middle_mm = shares.TransformContinuousIndexToPhysicalPoint(ndimage.center_of_mass(voxels(shares))[::-1])
    assert middle_mm == pytest.approx((*CENTRE_MM, 16.5), abs=0.05)


@pytest.mark.parametrize(
    ("outlines", "header", "area_and_length_mm3"),
    [
        (rings(20) + rings(10), {}, (400 - 100) * 12),
        (rings(20) + rings(20), {}, 400 * 12),
        (rings(10, (6, 9, 30, 33)), {}, 100 * 12),
        (rings(10, (12,)), {}, 100 * 3),
        (rings(10, (6, 9, 12, 24, 36)), {"widest_gap_mm": 12}, 100 * 37.5),
    ],
    ids=["a hole", "stored twice", "two pieces", "one slice", "uneven slices"],
)
def test_outlines_enclose_what_a_planning_system_means(outlines, header, area_and_length_mm3):
    shares = shares_of(Roi(1, "shape", outlines), scan(**header))
    assert volume_cc(shares) == pytest.approx(np.pi * area_and_length_mm3 / 1000, rel=0.005)


def test_outlines_survive_the_way_there_and_back():
    roi = Roi(1, "tube", rings(20) + rings(10))
    again = replace(roi, outlines=outlines_of(shares_of(roi, scan())))
    assert len(again.outlines) == 8
    assert volume_cc(shares_of(again, scan())) == pytest.approx(volume_cc(shares_of(roi, scan())), rel=0.005)


def test_outlines_across_the_slices_are_refused():
    with pytest.raises(clearcone.InputError, match="do not lie in the planning CT's slices"):
        shares_of(Roi(1, "sagittal", tuple(ring[:, ::-1] for ring in rings(10))), scan())


def test_overlapping_structures_get_layers_of_their_own():
    rois = (
        Roi(1, "outer", rings(20)),
        Roi(2, "inner", rings(10)),
        Roi(3, "apart", rings(10, (45,))),
        Roi(4, "empty", ()),
    )
    maps = label_maps(StructureSet(rois), scan())
    assert [(one.name, one.layer) for one in maps.members] == [("outer", 0), ("inner", 1), ("apart", 0)]
    assert (voxels(maps.layers[1]) > 0).sum() * 1.2**2 * 3 == pytest.approx(np.pi * 100 * 12, rel=0.02)


@pytest.mark.skipif(not shutil.which("plastimatch"), reason="plastimatch is not installed")
def test_real_masks_agree_with_plastimatch(real_data, tmp_path):
    with tarfile.open(real_data / "rt" / "breast.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    ct, path = clearcone.read_scan(tmp_path / "breast" / "CT"), tmp_path / "breast" / "rtss.dcm"
    clearcone.write_volume(ct, tmp_path / "ct.mha")
    words = ["--input", path, "--fixed", tmp_path / "ct.mha", "--output-prefix", tmp_path / "masks", "--xor-contours"]
    subprocess.run(["plastimatch", "convert", *words], check=True, capture_output=True)
    maps = label_maps(clearcone.read_labels(path), ct)
    for name, layer, value in maps.members:
        theirs = sitk.GetArrayFromImage(sitk.ReadImage(next(tmp_path.glob(f"masks/{name.replace(' ', '?')}.mha")))) > 0
        if theirs.sum() > 3000:
            ours = sitk.GetArrayViewFromImage(maps.layers[layer]) == value
            assert (ours ^ theirs).sum() < 0.01 * theirs.sum(), name
