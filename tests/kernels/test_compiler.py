import os
import subprocess
import sys

import pytest

SCRIPT = """
import os
from tinygrad.helpers import getenv
from forecastlab.kernels.compiler import prepare_compiler

prepare_compiler()
print(os.path.basename(getenv("CC", "clang")), os.environ.get("CC"))
"""


@pytest.mark.parametrize("own", [None, "gcc"])
def test_tinygrad_gets_clang_and_the_users_compiler_stays(own):
    environment = {name: value for name, value in os.environ.items() if name != "CC"}
    if own:
        environment["CC"] = own
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment, text=True)
    assert printed.split() == ["clang", str(own)]
