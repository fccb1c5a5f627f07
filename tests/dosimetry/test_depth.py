import numpy as np
import pytest
import SimpleITK as sitk
from plans import beam, jaws, phantom, plan_of

from clearcone.dosimetry.depth import path_mm
from clearcone.dosimetry.sectors import sectors
from clearcone.formats.dicom.plan import read_plan


def test_an_arc_has_a_sector_for_every_30_degrees_with_its_meterset():
    arc = beam(name="Arc", gantry_degrees=[390, 330, 270], cumulative_weights=[0, 0.8, 1], meterset=300)
    found = sectors(plan_of(arc, beam(number=2, gantry_degrees=180)))
    assert [one.weight for one in found] == pytest.approx([0.3, 0.3, 0.075, 0.075, 0.25])
    spans = ("0° to 30°", "330° to 0°", "300° to 330°", "270° to 300°")
    assert [one.name for one in found] == [*(f"Arc, {span}" for span in spans), "2"]
    assert np.degrees(np.arcsin(found[0].sources_mm[:, 0] / 1000)) == pytest.approx([5, 15, 25], abs=1e-3)


def test_many_turns_share_twelve_sectors():
    assert [one.weight for one in sectors(plan_of(beam(gantry_degrees=[0, 1800])))] == pytest.approx(
        [1 / 12] * 12, abs=1e-6
    )


def test_a_field_covers_its_diverging_outline():
    [sector] = sectors(plan_of(beam(banks=jaws((-50, 50), (-50, 50)))))
    points_mm = np.array([(48, 0, 0), (53, 0, 0), (53, 200, 0), (48, -200, 0), (0, 0, 5000)])
    assert sector.covers(points_mm).tolist() == [True, False, True, False, False]


def test_an_ion_field_covers_its_spots(real_data):
    [sector] = sectors(read_plan(real_data / "rt/proton_plan.dcm"))
    assert sector.covers(np.array([(0, 0, 0), (45, 0, -45), (80, 0, 0)])).tolist() == [True, True, False]


def test_a_beam_that_cannot_be_placed_has_no_sector():
    assert not sectors(plan_of(beam(isocentre_mm=[np.nan] * 3)))


@pytest.mark.parametrize("orientation", ["LPS", "IRA"])
def test_a_path_is_the_integral_along_the_line(orientation):
    slabs = sitk.DICOMOrient(phantom(lambda x, y, z: np.where(y < -1, 1, 0.5), (50, 50, 50), 2), orientation)
    points_mm = np.array([(0, -1, 0), (0, 39, 0), (0, 400, 0), (0, -60, 0), (300, 0, 0)])
    assert path_mm(slabs, np.array([0, -1000, 0]), points_mm) == pytest.approx([50, 70, 76, 0, 0], abs=0.2)
    assert path_mm(slabs, np.array([-700, -700, 0]), np.array([[-11, -11, 0]])) == pytest.approx([40 * 2**0.5], abs=0.2)
