import ast
from pathlib import Path

import clearcone

PACKAGE = Path(clearcone.__file__).parent
LAYERS = [("volumes", "translators"), ("pipeline", "simulation"), ("assessment", "training"), ("cli", "server")]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


def test_imports_run_one_way():
    wrong = []
    for own, height in HEIGHT.items():
        for file in (PACKAGE / own).rglob("*.py"):
            imports = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)]
            used = {node.module.split(".")[1] for node in imports if node.module.startswith("clearcone.")}
            wrong += [(file.name, other) for other in used - {own} if HEIGHT.get(other, -1) >= height]
    assert not wrong
