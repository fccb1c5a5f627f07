"""What Slicer needs of the extension's files."""

import ast
import json
import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXTENSION = ROOT / "slicer_extension"
BUNDLED = {"numpy", "pydicom", "qt", "DICOMLib", "SimpleITK", "slicer", "vtk"}
AFTER_PYTHON_3_9 = re.compile(
    r"\b(strict=|kw_only|slots=|StrEnum|pairwise|tomllib|TypeAlias|Self\b(?!-)|ParamSpec|UTC|bit_count|aclosing)"
)


@pytest.fixture(scope="module")
def sources():
    return {path.relative_to(EXTENSION).as_posix(): path.read_text("utf-8") for path in EXTENSION.rglob("*.py")}


def test_it_imports_only_what_slicer_bundles(sources):
    nodes = [node for source in sources.values() for node in ast.walk(ast.parse(source))]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    assert {name.split(".")[0] for name in names} - sys.stdlib_module_names == {*BUNDLED, "ClearConeLib"}


def test_it_is_written_in_python_3_9(sources):
    for name, source in sources.items():
        tree = ast.parse(source, name, feature_version=(3, 9))
        assert not AFTER_PYTHON_3_9.search(source), name
        assert " | None" not in source or "from __future__ import annotations" in source, name
        aliases = (ast.unparse(node) for node in tree.body if isinstance(node, ast.Assign))
        assert not [alias for alias in aliases if " | " in alias], name


def test_slicer_finds_one_module_and_the_build_names_real_files():
    assert [path.name for path in EXTENSION.glob("*.py")] == ["ClearCone.py"]
    named = re.findall(r'(?:SlicerClearCone|SOURCE_DIR\})/([^" ]+)', (ROOT / "CMakeLists.txt").read_text())
    named += [
        f"slicer_extension/{name}" for name in re.findall(r"Resources/\S+", (EXTENSION / "CMakeLists.txt").read_text())
    ]
    assert len(named) == 9 and [name for name in named if not (ROOT / name).is_file()] == []


def test_the_extensions_index_can_read_the_addresses_as_text():
    entry, build = json.loads((ROOT / "ClearCone.json").read_text()), (ROOT / "CMakeLists.txt").read_text()
    addresses = " ".join(re.findall(r'set\(EXTENSION_(?:HOMEPAGE|ICONURL|SCREENSHOTURLS) "(.+)"\)', build)).split()
    assert len(addresses) == 4 and all(one.startswith("https://") and "$" not in one for one in addresses)
    assert re.fullmatch(r"https://.+/Slicer\w+\.git", entry["scm_url"]) and {"$schema", "category"} <= set(entry)


def test_imports_run_from_the_panel_down_to_the_scene(sources):
    folders = ["scene", "server", "workflows", "panel"]
    for name, source in sources.items():
        if name.startswith("ClearConeLib/"):
            own = name.split("/")[1]
            allowed = folders[: folders.index(own) + 1] if own in folders else []
            assert set(re.findall(r"from ClearConeLib\.(\w+)", source)) & set(folders) <= set(allowed), name
