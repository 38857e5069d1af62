import json
import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from forecastlab import __main__
from tests.helpers import sweep

OWN = Path(__file__).with_name("own")
SMALL = ["--config-dir", str(OWN), "data.stops=6", "data.days=10", "out=study", "study.pictures=false"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(OWN)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(OWN), str(OWN.parents[2])]))


@pytest.fixture
def studies():
    """The record of each finished study in the working folder, by its folder."""
    return lambda: {str(file.parent): json.loads(file.read_text()) for file in sorted(Path().rglob("study.json"))}


@pytest.fixture
def cli(monkeypatch, capsys):
    """The real entry in this process, on small data unless told otherwise."""

    def call(*arguments, small=True):
        monkeypatch.setattr(sys, "argv", ["forecastlab", *SMALL * small, *arguments])
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as leaving:
            __main__.main()
        signal.signal(signal.SIGTERM, handler)
        (out, err), code = capsys.readouterr(), leaving.value.code
        if isinstance(code, str):  # Python prints it and exits with 1
            code, err = 1, f"{err}{code}\n"
        return SimpleNamespace(status=code, out=out, err=err)

    return call


@pytest.fixture
def grid(caplog):
    """A sweep without its report. Returns its one study, and what it said is in `caplog`."""
    caplog.set_level("INFO", "forecastlab")
    return lambda *arguments: sweep(*SMALL[2:], *arguments, config_dir=str(OWN))[0]


@pytest.fixture
def command():
    return [sys.executable, "-m", "forecastlab", *SMALL]


@pytest.fixture
def results():
    return lambda out="study": [json.loads(path.read_text()) for path in sorted(Path(out).glob("[!.]*/result.json"))]


@pytest.fixture
def fits():
    """The fault, seed and process id of each fit of the faulty model so far."""
    path = Path("fits.txt")
    return lambda: [line.split() for line in path.read_text().splitlines()] if path.exists() else []
