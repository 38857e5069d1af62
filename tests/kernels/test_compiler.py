"""Which C compiler is used, on machines whose own is odd."""

import os
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest
from tinygrad import Device

from forecastlab.kernels.compiling import compiler
from forecastlab.kernels.runtime.device import find_device
from forecastlab.support.settings import DeviceSettings

BUNDLED = f'exec "{files("ziglang") / "zig"}" clang "$@"'
SOURCE = "int twice(int x) { return 2 * x; }"


@pytest.fixture
def compile_c(tmp_path, monkeypatch):
    """Without the cache, and with nothing on the path but `tmp_path`."""
    cpu = Device[find_device(DeviceSettings())]
    monkeypatch.setattr(compiler, "_broken", set())
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    return cpu.compiler.compile


def program(file, body, interpreter="/bin/sh"):
    """Gives the file that gets a line each time that it runs."""
    calls = file.with_name(f"{file.name}.calls")
    calls.touch()
    file.write_text(f'#!{interpreter}\necho >> "{calls}"\n{body}\n')
    file.chmod(0o700)
    return calls


@pytest.mark.parametrize("body", ["echo 'xcrun: error: invalid active developer path' >&2; exit 1", "echo hello"])
def test_a_clang_that_does_not_work_is_tried_once_and_says_nothing(compile_c, tmp_path, capfd, body):
    calls = program(tmp_path / "clang", body)
    assert compile_c(SOURCE)[:4] == compile_c(SOURCE)[:4] == b"\x7fELF"
    assert calls.read_text() == "\n" and capfd.readouterr() == ("", "")


def test_a_clang_that_cannot_start_is_passed_over(compile_c, tmp_path):
    program(tmp_path / "clang", "", interpreter=tmp_path / "absent")
    assert compile_c(SOURCE)[:4] == b"\x7fELF"


@pytest.mark.parametrize(("named", "used"), [("gcc", "clang"), ("clang-19", "clang-19"), ("clang-absent", "clang")])
def test_cc_counts_only_if_it_names_a_clang(compile_c, tmp_path, monkeypatch, named, used):
    calls = {name: program(tmp_path / name, BUNDLED) for name in ("gcc", "clang", "clang-19")}
    monkeypatch.setenv("CC", named)
    compile_c(SOURCE)
    assert [name for name, file in calls.items() if file.read_text()] == [used] and os.environ["CC"] == named


def test_a_fault_in_the_source_is_shown_and_blames_no_compiler(compile_c, tmp_path):
    calls = program(tmp_path / "clang", BUNDLED)
    with pytest.raises(RuntimeError, match="undeclared identifier 'y'"):
        compile_c("int broken(void) { return y; }")
    compile_c(SOURCE)
    assert calls.read_text() == "\n\n"


COMPILING = """
import sys
from forecastlab.kernels.runtime.device import find_device
from forecastlab.support.settings import DeviceSettings

sys.addaudithook(lambda event, details: event == "subprocess.Popen" and print(details[0]))
find_device(DeviceSettings())
"""


def test_nothing_is_run_from_the_temporary_folder_or_the_home(tmp_path):
    """Either may be mounted noexec, as this one is where the system lets a user mount."""
    command = [sys.executable, "-c", COMPILING]
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o noexec tmpfs "$0" && PATH= exec "$@"', str(tmp_path)]
    environment = os.environ | dict.fromkeys(("TMPDIR", "HOME", "XDG_CACHE_HOME"), str(tmp_path))
    environment |= {"CC": "", "CACHEDB": ""}
    if (
        shutil.which("unshare")
        and not subprocess.run([*mounting, sys.executable, "-V"], capture_output=True).returncode
    ):
        command = mounting + command
    else:
        environment["PATH"] = ""
    started = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert str(files("ziglang") / "zig") in started and not any(str(tmp_path) in path for path in started)
