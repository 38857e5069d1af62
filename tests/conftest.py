import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from forecastlab.cli.config import Composer

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where the conformance suite runs: cpu, cuda, metal or opencl")


@pytest.hookimpl(tryfirst=True)  # before the markers select
def pytest_collection_modifyitems(items):
    seen = set()
    for item in (item for item in items if item.get_closest_marker("first_case_in_ci")):
        if item.function in seen:
            item.add_marker(pytest.mark.long)
        seen.add(item.function)


def pytest_runtest_setup():
    gc.collect()
    gc.freeze()  # what is left is large and stays, so searching it for garbage again would only be slow


@pytest.fixture(scope="session")
def composer():
    """One for all tests, since it reads each combination of choices once."""
    return Composer()


@pytest.fixture(scope="session")
def public():
    """The path of a public data file, or a skip."""

    def find(name):
        path = Path(os.environ.get("FORECASTLAB_DATA", ""), name)
        if not path.is_file():
            pytest.skip(f"{name} is not in the folder that FORECASTLAB_DATA names")
        return path.resolve()

    return find


@pytest.fixture
def settings(tmp_path, composer):
    """The resolved config of some overrides, with `out` in a temporary folder."""
    return lambda *overrides: composer.settings([f"out='{tmp_path / 'study'}'", *overrides])
