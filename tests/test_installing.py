"""What pyproject.toml declares, and what `make` does with the Python that it finds."""

import ast
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
NOT_IMPORTED = {"hydra-joblib-launcher", "ziglang"}  # Hydra finds the first, and the second is a program
WITH_AN_EXTRA = {"submitit"}  # the slurm extra brings it


def normal(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_modules():
    for file in (*ROOT.glob("forecastlab/**/*.py"), *ROOT.glob("hydra_plugins/*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.partition(".")[0]


def test_what_is_imported_is_declared_and_what_is_declared_is_used():
    modules = set(imported_modules()) - sys.stdlib_module_names - {"forecastlab", "hydra_plugins"} - WITH_AN_EXTRA
    providers = packages_distributions()
    imported = {normal(providers.get(module, [module])[0]) for module in modules}
    assert imported | NOT_IMPORTED == set(map(normal, PROJECT["dependencies"]))


def python_of_version(folder, minor):
    """This Python, passing for another. Its venv is a folder with itself in it, and its pip does nothing."""
    file = folder / f"python3.{minor}"
    file.write_text(f"""#!/bin/sh
case $1$2 in
-mvenv) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" && test -z "$NO_ENSUREPIP" ;;
-mpip) ;;
*) exec "{sys.executable}" -c "import sys; sys.version_info = (3, {minor}, 0); $2" ;;
esac
""")
    file.chmod(0o700)
    return f"PYTHON={file}"


@pytest.fixture
def make(tmp_path):
    if not shutil.which("make"):
        pytest.skip("make is not installed")
    for name in ("Makefile", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    return lambda *words: subprocess.run(["make", "install", *words], cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize(("wrong", "right"), [(10, 11), (14, 13)])
def test_make_names_the_python_that_it_needs_and_the_next_try_works(make, tmp_path, wrong, right):
    assert PROJECT["requires-python"] == ">=3.11,<3.14"
    first = make(python_of_version(tmp_path, wrong))
    assert first.returncode and "needs Python 3.11, 3.12 or 3.13" in first.stderr and not (tmp_path / ".venv").exists()
    assert not make(python_of_version(tmp_path, right)).returncode and (tmp_path / ".venv/installed").exists()


def test_make_leaves_no_half_of_an_environment(make, tmp_path):
    assert make(python_of_version(tmp_path, 12), "NO_ENSUREPIP=1").returncode and not (tmp_path / ".venv").exists()


def test_make_names_an_environment_of_another_python_and_keeps_it(make, tmp_path):
    python_of_version(tmp_path, 9)
    subprocess.run([tmp_path / "python3.9", "-m", "venv", tmp_path / ".venv"], check=True)
    assert ".venv has another" in make(python_of_version(tmp_path, 12)).stderr and (tmp_path / ".venv").exists()
