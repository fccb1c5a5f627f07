import pytest

from clearcone import InputError
from clearcone.formats.density_csv import parse_density_table, read_density_table


@pytest.mark.parametrize(
    "text",
    [
        "HU,density\n-1000,0.001\n0,1.0\n1200,1.695\n",
        "\ufeffCT calibration, 120 kV\r\n\r\nHU;Dichte (g/cm³)\r\n-1.000;0,001\r\n0;1\r\n1.200;1,695\r\n;\r\n",
        "RED\tHU\n1.695\t1200\n1\t0\n0.001\t\N{MINUS SIGN}1000\n",
        'No,Material,HU,RED\n1,Air,"-1,000",0.001\n2,Water,0,1.000\n3,"Bone, cortical","1,200",1.695\n# checked 2026\n',
        "  -1000   0.001\n      0   1.000\n   1200   1.695\n",
        "Tube voltage,120,1\nMaterial,HU,RED\nAir,-1000,0.001\nWater,0,1\nBone,1200,1.695\n",
        "120,1\nHU,RED\n-1000,0.001\n0,1\n1200,1.695\n",
        "kVp,120\n-1000,0.001\n0,1\n1200,1.695\n",
    ],
)
def test_density_tables_as_physicists_save_them(tmp_path, text):
    (tmp_path / "table.csv").write_bytes(text.encode())
    table = read_density_table(tmp_path / "table.csv")
    assert (table.hu, table.density) == ((-1000, 0, 1200), (0.001, 1, 1.695))


def test_air_has_no_density_in_a_table_that_starts_at_lung():
    assert parse_density_table("-750,0.26\n0,1\n1000,1.55", "table")([-1000, -750]).tolist() == [0, 0.26]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("HU,mass,electron\n-1000,0,0\n0,1,1\n1200,1.8,1.7", "2 columns"),
        ("-1000,0\n0,1\n500,n/a\n1200,1.7", "Line 3"),
        ("-1000,0\n0,1\n500,1.3\n1200,n/a", "Line 4"),
        ("HU,RED\n-1000, -   \n-750,0.26\n0,1\n1000,1.55", "Line 2"),
        ("Air,-1000,n/a\nLung,-750,0.26\nWater,0,1\nBone,1000,1.55", "Line 1"),
        ("3000,\n1000,1.55\n0,1\n-1000,0", "Line 1"),
        ("Tube voltage,120,1\nAir,-1000,0\nWater,0,1\nBone,1000,1.55", "Line 1 .* title"),
        ("0,0\n1000,1\n2200,1.7", "starts below -700"),
        ("HU,-1000,0,1000\nDensity,0,1,1.6", "more columns than rows"),
        ("-1000,0\n0,1\n1000,16", "Line 3"),
        ("-1000,0\n0,1\n1200,0.17", "Line 3 .* must rise"),
        ("no table", "two rows"),
    ],
)
def test_an_ambiguous_or_broken_table_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_density_table(text, "table")
