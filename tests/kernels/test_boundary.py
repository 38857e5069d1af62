"""Only kernels/ may depend on what tinygrad can change between releases."""

import ast
from pathlib import Path

import pytest

import forecastlab

PACKAGE = Path(forecastlab.__file__).parent
PUBLIC_NAMES = {"Context", "Tensor", "TinyJit", "dtypes", "function", "nn"}


def dotted_names(node):
    """What one node of a syntax tree imports, or reads as an attribute."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    if isinstance(node, ast.Attribute):
        return [ast.unparse(node)]
    return []


def is_internal(name):
    first, *rest = name.split(".")
    if first == "tinygrad" and rest:
        return rest[0] not in PUBLIC_NAMES
    return "uop" in rest or "UOp" in rest


def internals_in(source):
    return [name for node in ast.walk(ast.parse(source)) for name in dotted_names(node) if is_internal(name)]


def test_no_file_outside_kernels_touches_tinygrads_internals():
    found = {}
    for file in PACKAGE.rglob("*.py"):
        names = internals_in(file.read_text(encoding="utf-8"))
        if names and not file.is_relative_to(PACKAGE / "kernels"):
            found[str(file.relative_to(PACKAGE))] = names
    assert not found


@pytest.mark.parametrize(
    "source",
    [
        "Tensor(weight.uop)",
        "from tinygrad import UOp",
        "from tinygrad import helpers",
        "from tinygrad.helpers import TRAINING",
        "import tinygrad.engine.jit",
        "tinygrad.device.Buffer",
    ],
)
def test_each_way_of_reaching_them_is_found(source):
    assert internals_in(source)
