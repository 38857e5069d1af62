import os
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

from forecastlab.cli.config import Composer
from forecastlab.runs.folder_store import FolderStore
from forecastlab.runs.stored_run import open_run
from forecastlab.workflows.publish import publish_run

pytestmark = pytest.mark.slow


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state != "" and not state.startswith("Z")


def test_workers_give_the_serial_results(cli, studies, results, fits):
    cli("-m", "model=faulty", "seed=0,1", "out=serial")
    answer = cli("-m", "model=faulty", "seed=0,1", "model.fault=none,raise", "jobs=2")
    finished = [result for result in results() if result["status"] == "finished"]
    for key in ("identity", "metrics"):
        assert [result[key] for result in finished] == [result[key] for result in results("serial")]
    assert answer.status == 1 and "2 of 4 runs failed" in answer.err and len(studies()) == 2
    assert str(os.getpid()) not in {pid for *_, pid in fits()[2:]} and answer.out.count("/4") == 4


@pytest.mark.long
def test_workers_draw_the_pictures_that_one_process_would(cli):
    models = "model=zero,persistence,train_mean,seasonal_naive,seasonal_mean"
    assert cli("-m", models, "study.pictures=true", "jobs=2").status == 0
    shared = {file: file.read_bytes() for file in Path("study").glob("*/forecast.png")}
    assert len(shared) == 5 and Path("study/report/report.html").exists()
    for file, content in shared.items():
        file.unlink()
        publish_run(FolderStore(Path("study")), open_run(file.parent))
        assert file.read_bytes() == content


@pytest.mark.long
def test_a_killed_worker_fails_its_own_job_only(cli, results):
    answer = cli("-m", "model=faulty", "model.fault=kill,none", "jobs=2")
    statuses = {result["settings"]["model"]["fault"]: result["status"] for result in results()}
    assert statuses == {"kill": "failed", "none": "finished"}
    assert answer.status == 1 and "killed" in answer.err


@pytest.mark.long
@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_workers_end_with_their_sweep(command, fits, stop):
    arguments = [*command, "-m", "model=faulty", "model.fault=hang", "jobs=2"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a test run in the background ignores it
    options = {"start_new_session": True, "preexec_fn": heed_ctrl_c}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options) as sweep:
        wait_until(lambda: fits() or sweep.poll() is not None)
        if stop == "ctrl-c":
            os.killpg(sweep.pid, signal.SIGINT)
            said = sweep.communicate()[1]
            assert sweep.returncode == 130 and "To resume" in said and "Traceback" not in said
        else:
            sweep.kill()
        wait_until(lambda: not is_running(fits()[0][2]))
    assert not FolderStore(Path("study")).run_folders()


@pytest.mark.long
def test_a_preempted_job_is_queued_again_with_its_checkpoint(cli, results, fits):
    preset = Composer().compose(["hydra/launcher=slurm"]).hydra.launcher
    size = [f"hydra.launcher.{key}={preset[key]}" for key in ("timeout_min", "cpus_per_task", "mem_gb")]
    answer = cli("-m", "model=faulty", "model.fault=preempt", "hydra/launcher=submitit_local", *size)
    assert answer.status == 0 and results()[0]["status"] == "finished"
    assert len({pid for *_, pid in fits()}) == 2 and not list(Path("study/.partial").iterdir())


def test_a_missing_queue_is_named(cli, monkeypatch, results):
    monkeypatch.setenv("PATH", "")
    answer = cli("-m", "model=faulty", "hydra/launcher=slurm")
    assert answer.status == 1 and "could not be submitted" in answer.err and not results()
