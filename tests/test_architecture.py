"""The direction of imports, as docs/architecture.md states it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import clearcone
from clearcone.cli.main import app

PACKAGE = Path(clearcone.__file__).parent
LAYERS = [
    ("records", "compute"),
    ("translators", "formats"),
    ("registration", "simulation", "dosimetry"),
    ("synthesis",),
    ("quality", "training"),
    ("course", "adaptation"),
    ("reports",),
    ("operations",),
    ("cli", "server", "node"),
]
IMAGING = ("SimpleITK", "itk", "monailabel", "pydicom")
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
MODULES = [file for file in PACKAGE.rglob("*.py") if file.parent != PACKAGE or not file.name.startswith("__")]


def imports_of(file):
    """Dotted names, also of what is imported late."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_has_its_layer():
    assert {folder.parent.name for folder in PACKAGE.glob("*/__init__.py")} == set(HEIGHT)


def test_imports_run_one_way():
    """The modules at the top of the package lie below all layers."""
    wrong = []
    for file in MODULES:
        own = file.relative_to(PACKAGE).parts[0]
        used = {name.split(".")[1] for name in imports_of(file) if name.startswith("clearcone.")} & set(HEIGHT)
        wrong += [(file.name, other) for other in used - {own} if HEIGHT[other] >= HEIGHT.get(own, -1)]
    assert not wrong


@pytest.mark.parametrize(
    ("layer", "unwanted"),
    [
        ("translators", IMAGING),
        ("simulation", IMAGING),
        ("records", ("pydicom", "pathlib", "clearcone.files", "matplotlib")),
        ("registration", ("torch", "clearcone.translators", "clearcone.compute")),
        ("quality", ("matplotlib", "jinja2")),
        ("reports", ("clearcone.synthesis", "clearcone.registration", "clearcone.formats")),
        ("cli", ("clearcone.synthesis", "clearcone.registration", "clearcone.quality")),
        ("node", ("clearcone.synthesis", "clearcone.registration", "clearcone.quality", "clearcone.dosimetry")),
        ("server", ("clearcone.registration", "clearcone.quality", "clearcone.reports")),
    ],
)
def test_a_layer_keeps_to_its_job(layer, unwanted):
    used = {name for file in (PACKAGE / layer).rglob("*.py") for name in imports_of(file)}
    assert not [name for name in used if name.startswith(unwanted)]


def test_records_load_without_torch():
    modules = ", ".join(f"clearcone.records.{file.stem}" for file in (PACKAGE / "records").glob("[!_]*.py"))
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True)


def test_every_command_has_its_public_function():
    commands = {command.callback.__name__ for command in app.registered_commands}
    assert commands <= set(clearcone.__all__)
    assert all(callable(getattr(clearcone, name)) for name in clearcone.__all__)


def test_the_tests_mirror_the_package():
    assert set(HEIGHT) <= {folder.name for folder in Path(__file__).parent.iterdir() if any(folder.glob("test_*.py"))}


def test_the_wheel_lists_every_package():
    listed = (PACKAGE.parent / "setup.cfg").read_text().split()
    packages = (".".join(file.parent.relative_to(PACKAGE.parent).parts) for file in PACKAGE.rglob("__init__.py"))
    assert [name for name in packages if name not in listed] == []
