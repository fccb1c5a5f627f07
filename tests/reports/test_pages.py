import clearcone
from clearcone.records.density_table import DensityTable


def test_a_users_text_stays_text_in_the_report(cbct, ct, tmp_path):
    table = DensityTable("<script>alert(1)</script>", (-1000, 0, 1000), (0, 1, 1.5))
    scans = (image[::2, ::2, 2:3] for image in (cbct, ct))
    clearcone.compare(*scans, model="shading", registration="none", density_table=table).write(tmp_path / "out")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "it was not checked that both are of one patient" in page
