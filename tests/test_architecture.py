"""The direction of imports, as docs/architecture.md states it."""

import ast
from pathlib import Path

import pytest

import clearcone

PACKAGE = Path(clearcone.__file__).parent
LAYERS = [("volumes", "translators"), ("pipeline", "simulation"), ("assessment", "training"), ("cli", "server")]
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


@pytest.mark.parametrize("layer", ["translators", "simulation"])
def test_tensor_code_needs_no_imaging_library(layer):
    used = {name.split(".")[0] for file in (PACKAGE / layer).rglob("*.py") for name in imports_of(file)}
    assert not used & {"SimpleITK", "itk", "monailabel", "pydicom"}


def test_the_wheel_lists_every_package():
    listed = (PACKAGE.parent / "setup.cfg").read_text().split()
    packages = (".".join(file.parent.relative_to(PACKAGE.parent).parts) for file in PACKAGE.rglob("__init__.py"))
    assert [name for name in packages if name not in listed] == []
