import pytest

import clearcone


def test_a_site_file_is_read_with_its_table_beside_it(tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "ct1.csv").write_text("HU;RED\n-1000;0\n0;1\n1500;1,9\n")
    text = '\ufeffformat = 1\r\ndensity_table = "tables/ct1.csv"\r\n[tolerances]\r\nmae_hu = 60\r\n'
    (tmp_path / "site.toml").write_bytes(text.encode())
    site = clearcone.read_site(tmp_path / "site.toml")
    assert (site.density_table.density, site.tolerances.mae_hu) == ((0, 1, 1.9), 60)
    assert site.tolerances.soft_tissue_hu == clearcone.Site().tolerances.soft_tissue_hu


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format = 2", "reads format = 1 only"),
        ("[tolerances]\nmae = 60", "Unknown setting tolerances.mae. Choose from: mae_hu"),
        ("[tolerances]\nmae_hu = -1", "tolerances.mae_hu cannot be -1"),
        ("[tolerances]\nmae_hu = true", "tolerances.mae_hu cannot be True"),
        ("[tolerances]\nmae_hu = 60,5", "line 2"),
        ('[equipment]\nstation = "longer than DICOM allows"', "no valid StationName"),
        ('density_table = "missing.csv"', "missing.csv"),
        ("density_table = 3", "must name a CSV file"),
    ],
)
def test_a_wrong_site_file_names_its_cause(tmp_path, text, cause):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(clearcone.InputError, match=f"site.toml.*{cause}"):
        clearcone.read_site(tmp_path / "site.toml")
