"""How much of the machine a piece of work takes."""

import gc
import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import forecastlab
from forecastlab.models.local import theta
from forecastlab.support.cores import blas_threads_for, sleeping_when_idle, threads_for
from forecastlab.support.garbage import searching_less_often
from forecastlab.support.pool import alongside, stop_workers
from forecastlab.support.settings import DeviceSettings

FOUR = DeviceSettings(threads=4)
SALES = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=420), "y": np.random.default_rng(0).normal(9, 1, 420)})


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_threads_follow_the_work_up_to_the_devices():
    assert [threads_for(values, FOUR) for values in (0, 420, 1_500_000, 3_000_000, 10**9)] == [1, 1, 1, 3, 4]


def test_lightgbm_takes_one_thread_on_a_short_series(monkeypatch):
    import lightgbm

    asked, train = [], lightgbm.train

    def noting(keys, *arguments, **options):
        asked.append(keys)
        return train(keys, *arguments, **options)

    monkeypatch.setattr(lightgbm, "train", noting)
    forecastlab.run(SALES, "lightgbm", horizon=7, settings={"device.threads": 4})
    assert [keys["num_threads"] for keys in asked] == [1]


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no thread setting")
def test_blas_takes_one_thread_in_a_small_fit_and_is_then_as_it_was(monkeypatch):
    seen, fit = [], theta.Theta.fit
    monkeypatch.setattr(theta.Theta, "fit", lambda *arguments: seen.append(blas_threads()) or fit(*arguments))
    with threadpool_limits(2, "blas"):
        forecastlab.run(SALES, "theta", horizon=7, settings={"device.threads": 4})
        assert seen == [{1}] and blas_threads() == {2}
        with blas_threads_for(10**9, FOUR):
            assert blas_threads() == {2}


@pytest.mark.first_case_in_ci
@pytest.mark.parametrize(("own", "spins"), [({}, "1000"), ({"GOMP_SPINCOUNT": "7"}, "7")])
@pytest.mark.skipif(sys.platform != "linux", reason="it asks GNU's OpenMP")
def test_openmp_spins_briefly_unless_the_user_says_otherwise(own, spins):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name} | own
    script = "from forecastlab.models.trees.lightgbm import _library; _library()"
    options = {"env": environment | {"OMP_DISPLAY_ENV": "verbose"}, "capture_output": True, "text": True}
    assert f"GOMP_SPINCOUNT = '{spins}'" in subprocess.run([sys.executable, "-c", script], **options).stderr


def test_the_users_environment_and_garbage_collector_are_left_as_they_were():
    before = dict(os.environ), gc.get_threshold()
    with sleeping_when_idle(), searching_less_often():
        pass
    assert (dict(os.environ), gc.get_threshold()) == before


@pytest.mark.slow
def test_chores_are_done_although_a_worker_dies(tmp_path):
    def chore(name, parent):
        if os.getpid() != parent:
            os._exit(1)
        (tmp_path / name).touch()

    try:
        assert alongside(2, lambda: "report", [partial(chore, name, os.getpid()) for name in "abcde"]) == "report"
    finally:
        stop_workers()
    assert sorted(file.name for file in tmp_path.iterdir()) == list("abcde")
