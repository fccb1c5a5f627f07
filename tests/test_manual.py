"""The manual's links and examples."""

import pkgutil
import re
import shlex
import shutil
import tempfile
from pathlib import Path

import courses
import numpy as np
import pytest
import SimpleITK as sitk
import typer
from helpers import assert_equal_results, image_like, voxels, write_dicom

import clearcone
from clearcone.cli.main import app

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DENSITY_TABLE = "HU,density\n-1000,0\n0,1\n1500,1.9\n"
SHORT_TRAINING = "--steps 1 --set data.first_pairs=1 --set schedule.validation_slices=1 --set schedule.batch=2"
SHORTCUTS = {
    "train": SHORT_TRAINING,
    "review": "--model shading",
    "translate": "--registration none",
    "compare": "--registration none",
    "commission": "--no-sweep",
    "evaluate": "--no-fid",
}


def name_of(page):
    return str(page.relative_to(ROOT))


def commands_in(page, indent="    "):
    """Those that are indented get run. Those in fenced blocks need more than the tests have, or take too long."""
    lines = re.findall(f"^{indent}clearcone (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def toml_in(page):
    return re.findall(r"```toml\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def examples(tmp_path_factory, cbct, ct):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("examples")
    cbct, ct = (sitk.BinShrink(sitk.Tile([image[:, :, 1:4]] * 2, (1, 1, 0)), (2, 2, 1)) for image in (cbct, ct))
    mr = image_like(np.abs(voxels(ct[:, :, :1]) + 1000) / 2, ct[:, :, :1])
    files = [
        (cbct, ["cbct", "SynthRAD/Task2/one/cbct"]),
        (ct, ["planning_ct", "SynthRAD/Task2/one/ct", "ct-scans/a", "our-ct-scans/a", "centres/north/a"]),
        (ct[:, :, :2], ["scans/ct", "check-scans/ct"]),
        (ct > 200, ["structures"]),
        (mr, ["siemens/a", "ge_t1"]),
    ]
    for image, names in files:
        for name in names:
            clearcone.write_volume(image, folder / f"{name}.nii.gz")
    for image, name in ((cbct, "cbct"), (cbct, "dicom-folder"), (ct, "planning-ct")):
        write_dicom(image, folder / name, PatientPosition="HFS")
    export = courses.planned(folder / "course")
    export.add_fraction(courses.cbct()[:, :, 7:17], courses.shift(0, 0, 0))
    (folder / "scanner.csv").write_text(DENSITY_TABLE)
    (folder / "site.toml").write_text(toml_in(ROOT / "docs/site.md")[0])
    (folder / "course/site.toml").write_text(toml_in(ROOT / "docs/walkthrough.md")[0])
    return folder


@pytest.fixture
def among_examples(examples, tmp_path, monkeypatch, remembered_registrations, few_pairs):
    for name, values in (
        ("quality.tuning.ETAS", (10,)),
        ("quality.tuning.STEPS", (1, 2)),
        ("reports.tuning.STEPS", (1, 2)),
    ):
        monkeypatch.setattr(f"clearcone.{name}", values)  # the whole search has tests of its own
    shutil.copytree(examples, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "CHANGELOG.md", *ROOT.glob("models/*/docs/*.md")], ids=name_of)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [name_of(page) for page in MANUAL[1:] if f"]({name_of(page)})" not in readme] == []


@pytest.mark.parametrize("page", [page for page in MANUAL if toml_in(page)], ids=name_of)
def test_the_site_files_can_be_read(page, tmp_path):
    (tmp_path / "scanner.csv").write_text(DENSITY_TABLE)
    for text in toml_in(page):
        (tmp_path / "site.toml").write_text(text)
        clearcone.read_site(tmp_path / "site.toml")


@pytest.mark.parametrize("page", [page for page in MANUAL if commands_in(page, indent="")], ids=name_of)
def test_the_commands_that_are_not_run_have_their_options(page):
    group = typer.main.get_command(app)
    for name, *words in commands_in(page, indent=""):
        options = {option for one in group.commands[name].params for option in (*one.opts, *one.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= options


def test_the_functions_that_the_method_names_exist():
    names = re.findall(
        r"`((?:diffusion|edges|sampler)\.[\w.]+)`", (ROOT / "docs/method.md").read_text(encoding="utf-8")
    )
    assert names
    assert all(callable(pkgutil.resolve_name(f"clearcone.translators.fgdm.{name}")) for name in names)


@pytest.mark.parametrize("page", [page for page in MANUAL if commands_in(page)], ids=name_of)
def test_a_pages_commands_run_in_their_order(page, among_examples):
    group = typer.main.get_command(app)
    for name, *words in commands_in(page):
        before = set(among_examples.rglob("*"))
        command = group.commands[name]
        with command.make_context(name, [*words, *SHORTCUTS.get(name, "").split()]) as context:
            if name not in ("serve", "adapt"):  # one never ends and one takes long, so only the options are checked
                command.invoke(context)
                assert set(among_examples.rglob("*")) > before


def test_the_python_examples_run(server, among_examples):
    names = {}
    for page in MANUAL:
        for example in re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
            exec(example.replace("http://127.0.0.1:8000", server.url), names)
    cbct = clearcone.read_volume("cbct.nii.gz")
    assert_equal_results(clearcone.read_volume("sct.nii.gz"), clearcone.translate(cbct))
    assert_equal_results(clearcone.read_volume(names["path"]), clearcone.translate(cbct, eta=15))
    assert_equal_results(names["hu"], voxels(clearcone.translate(cbct, eta=20, steps=3))[[2]])
