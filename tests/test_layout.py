"""Rules of the code's shape that the import contracts in pyproject.toml cannot state."""

import ast
import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
TREES = {file: ast.parse(file.read_bytes()) for file in (ROOT / "forecastlab").rglob("*.py")}


def test_no_two_classes_share_a_name():
    names = Counter(node.name for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []


def test_every_path_in_the_map_of_the_code_exists():
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs" / "code.md").read_text("utf-8"))
    assert len(paths) > 20
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "forecastlab" / path).exists())] == []
