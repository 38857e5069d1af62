"""What is kept of compiling: between processes, and between data of different sizes."""

import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from forecastlab.kernels.compiling import compiler, database
from forecastlab.kernels.compiling.database import KernelDatabase


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cache" / "kernels.db"


def written(file, **values):
    kept = KernelDatabase(file, "makers")
    for key, value in values.items():
        kept.put("table", key, value)
    kept._connection.close()


def test_a_value_is_found_only_by_its_makers_table_and_key(file):
    written(file, a=b"code")
    again = KernelDatabase(file, "makers")
    assert again.get("table", "a") == b"code"
    assert again.get("table", "b") is again.get("other", "a") is KernelDatabase(file, "newer").get("table", "a") is None


@pytest.mark.parametrize("damage", ["substr(packed, 1, 20)", "7", "(SELECT packed FROM entries WHERE rowid = 2)"])
def test_a_damaged_entry_is_absent(file, damage):
    written(file, a=1, b=2)
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(f"UPDATE entries SET packed = {damage} WHERE rowid = 1")
    again = KernelDatabase(file, "makers")
    assert again.get("table", "a") is None and again.get("table", "b") == 2


@pytest.mark.parametrize("intact", [0, 4096])
@pytest.mark.parametrize("is_ours", [True, False])
def test_a_damaged_file_costs_nothing_and_goes_only_if_it_is_ours(file, intact, is_ours):
    written(file, a=1)
    file.write_bytes(content := file.read_bytes()[:intact].ljust(file.stat().st_size, b"x"))
    damaged = KernelDatabase(file, "makers", is_ours)
    assert damaged.get("table", "a") is None
    damaged.put("table", "a", 2)
    assert damaged.get("table", "a") == 2
    assert not file.exists() if is_ours else file.read_bytes() == content


@pytest.mark.parametrize("shared", ["file", "folder"])
def test_nothing_is_loaded_from_where_others_can_write(file, shared, caplog):
    written(file, a=1)
    (file if shared == "file" else file.parent).chmod(0o777)
    assert KernelDatabase(file, "makers").get("table", "a") is None
    assert "Other users can write" in caplog.text


def test_the_oldest_entries_make_room(file, monkeypatch):
    monkeypatch.setattr(database, "MOST_BYTES", 200_000)
    random = np.random.default_rng(0)
    written(file, **{str(number): random.bytes(10_000) for number in range(100)})
    again = KernelDatabase(file, "makers")
    assert file.stat().st_size < 250_000 and again.get("table", "0") is None and again.get("table", "99")


def test_several_writers_lose_nothing(file):
    def write(writer):
        written(file, **{f"{writer}.{number}": number for number in range(30)})

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, range(3)))
    again = KernelDatabase(file, "makers")
    assert all(again.get("table", f"{writer}.{number}") == number for writer in range(3) for number in range(30))


def test_the_files_of_hosts_that_are_long_gone_are_removed(tmp_path):
    names = ("compiled-" + "a" * 12, "compiled-" + "b" * 12, "own")
    old, recent, foreign = (tmp_path / name / "kernels.db" for name in names)
    for file, days in ((old, 40), (recent, 20), (foreign, 40)):
        written(file, a=1)
        os.utime(file.parent, (time.time() - days * 86400,) * 2)
    compiler._remove_those_of_idle_hosts(tmp_path)
    assert not old.parent.exists() and recent.exists() and foreign.exists()


LAYERS = """
import sys
import numpy as np
from forecastlab.kernels.launching.memory import stored
from forecastlab.kernels.runtime.device import running_on
from forecastlab.nn.layers import linear
from forecastlab.support.settings import DeviceSettings

def product(rows, inputs):
    random = np.random.default_rng(0)
    return linear(stored(random.normal(size=(rows, inputs))), stored(random.normal(size=(inputs, 5))))

calls = []
with running_on(DeviceSettings()):
    product(3, 4).realize()
    sys.addaudithook(lambda event, _: event == "subprocess.Popen" and calls.append(event))
    y = product(20, 7).realize()
    for_new_sizes, results = len(calls), [(y * 1.5).exp(), y.sum(0), y.max(1)]
    results[0].realize(*results[1:])
    print(for_new_sizes, len(calls), np.concatenate([each.numpy().ravel() for each in results]).tobytes().hex())
    wanted = [np.exp(1.5 * y.numpy()), y.numpy().sum(0), y.numpy().max(1)]
    assert all(np.allclose(each.numpy(), right, 1e-4, 1e-5) for each, right in zip(results, wanted))
"""


@pytest.mark.long
def test_new_sizes_need_few_calls_of_the_compiler_and_a_second_process_none(file):
    environment = os.environ | {"CACHEDB": str(file)}
    cold, warm = (subprocess.check_output([sys.executable, "-c", LAYERS], env=environment).split() for _ in range(2))
    assert cold[:2] == [b"0", b"1" if os.uname().machine == "x86_64" else b"3"]
    assert warm == [b"0", b"0", cold[2]]
