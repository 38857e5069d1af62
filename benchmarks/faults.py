"""Break real sweeps, and check what is left. Linux only.

python benchmarks/faults.py [CHECK ...] [--kills 20] [--small-jobs 200]
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from sweeping import leaderboard, run, start

NETWORKS = ["model=persistence,seasonal_mean,lstm,diffusion_road", "seed=0,1,2", "trainer.epochs=12"]
NETWORK_FITS = 6
BASELINES = ["model=persistence,seasonal_mean"]
MORE = ["model=persistence,seasonal_mean,train_mean,zero"]


def run_files(out):
    """Without the hidden list of a run's files, which gains its picture when the sweep ends."""
    runs = [result.parent for result in out.glob("[!.]*/result.json")]
    return {path: path.read_bytes() for run in runs for path in run.rglob("[!.]*.*")}


def wait_for(sweep, text):
    assert any(text in line for line in sweep.stdout), f"the sweep ended without saying {text!r}"


def has_processes(session):
    states = subprocess.run(["ps", "-o", "stat=", "--sid", str(session)], capture_output=True, text=True).stdout
    return any(not state.startswith("Z") for state in states.split())


def wait_for_epoch(sweep, out):
    """Wait until the sweep has written a new checkpoint, or has ended."""

    def stamps():
        with suppress(FileNotFoundError):  # a run that finishes meanwhile removes its checkpoint
            return {path.stat().st_mtime_ns for path in out.glob(".partial/*.safetensors")}
        return set()

    earlier = stamps()
    while sweep.poll() is None and not stamps() - earlier:
        time.sleep(0.01)


def kills(folder, flags):
    """Start-up and compiling fill most of a small sweep's time, so every other kill is aimed at the training."""
    started, undisturbed = time.perf_counter(), start(NETWORKS, folder / "calm")
    wait_for(undisturbed, "to do")
    planning = time.perf_counter() - started
    undisturbed.communicate()
    working = time.perf_counter() - started - planning
    chance, out, finished_at_kill = random.Random(0), folder / "killed", []
    for _ in range(10 * flags.kills):
        if len(finished_at_kill) == flags.kills:
            break
        before = run_files(out)
        sweep = start([*NETWORKS, f"jobs={chance.choice([1, 2])}"], out, stdout=subprocess.DEVNULL)
        delay = chance.uniform(0.8 * planning, planning + 0.4 * working)
        if len(finished_at_kill) % 2 and len(list(out.glob("[!.]*-seed*"))) < NETWORK_FITS:
            wait_for_epoch(sweep, out)
            delay = chance.uniform(0, 0.02 * working)
        try:
            assert sweep.wait(delay) == 0
        except subprocess.TimeoutExpired:
            chance.choice([os.kill, os.killpg])(sweep.pid, signal.SIGKILL)  # the parent alone, or with its workers
            sweep.wait()
            finished_at_kill.append(len(list(out.glob("[!.]*/result.json"))))
        assert before.items() <= run_files(out).items(), "a finished run changed"
    assert len(finished_at_kill) == flags.kills, "the sweep ended before it could be killed often enough"
    run(NETWORKS, out)
    assert leaderboard(out) == leaderboard(folder / "calm")
    resumed = sum("Resuming after epoch" in log.read_text() for log in out.glob("*/log.txt"))
    return f"same leaderboard; runs finished at each kill: {finished_at_kill}; {resumed} fits resumed from an epoch"


def interrupt(folder, flags):
    sweep = start([*NETWORKS, "jobs=2"], folder)
    wait_for(sweep, "[1/")
    os.killpg(sweep.pid, signal.SIGINT)
    said = sweep.communicate()[0]
    assert sweep.returncode == 130 and "To resume" in said and "Traceback" not in said, said
    time.sleep(1)
    assert not has_processes(sweep.pid), "a worker is still running"
    return said[said.index("Interrupted") :]


def shared(folder, flags):
    sweeps = [start([*NETWORKS, f"jobs={jobs}"], folder) for jobs in (1, 2)]
    stamps = set()
    while any(sweep.poll() is None for sweep in sweeps):
        stamps |= {(path, path.stat().st_mtime_ns) for path in folder.glob("[!.]*/result.json")}
        time.sleep(0.05)
    assert [sweep.returncode for sweep in sweeps] == [0, 0], [sweep.stdout.read() for sweep in sweeps]
    assert len(stamps) == len(dict(stamps)) == 8, "a run was written twice"
    return "two sweeps at once wrote each of 8 runs once"


def full_disk(folder, flags):
    """Fill a small tmpfs. Where none can be mounted, a limit on the size of files stands in for a full disk."""
    mounted = (
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "none", folder], capture_output=True).returncode == 0
    )
    try:
        out, filler = folder / "study", folder / "filler"
        run(BASELINES, out)
        before = run_files(out)
        for room, jobs in ((0, 1), (60_000, 1), (60_000, 2)):
            filler.unlink(missing_ok=True)
            if mounted:
                filler.write_bytes(bytes(shutil.disk_usage(folder).free - room))
            limit = None if mounted else partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
            said = run([*MORE, "force=true", f"jobs={jobs}"], out, succeeds=False, preexec_fn=limit)
            assert "Free some space" in said and run_files(out) == before, said
        filler.unlink(missing_ok=True)
        run(MORE, out)
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)
    return ("a full tmpfs: " if mounted else "a file size limit: ") + said[said.index("Error") :]


def read_only(folder, flags):
    under = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []  # root ignores file modes
    home, out = folder / "home", folder / "study"
    home.mkdir(0o555)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
    options = {"env": environment | {"HOME": str(home)}, "under": under}
    run(["model=persistence,lstm", "trainer.epochs=1"], out, **options)
    before = run_files(out)
    subprocess.run(["chmod", "-R", "a-w", out], check=True)
    said = run(MORE, out, succeeds=False, **options)
    assert "permissions" in said and run_files(out) == before, said
    return "a network trains with a read-only home; a read-only study: " + said[said.index("Error") :]


def stored_files(folder, flags):
    run(BASELINES, folder)
    board, (cut,), (newer,) = leaderboard(folder), folder.glob("pers*/backtest.*"), folder.glob("seas*/result.json")
    for path in (cut, folder / "study.json", *folder.glob("data/*.safetensors")):
        os.truncate(path, path.stat().st_size // 2)
    assert f"{cut} is damaged" in run(BASELINES, folder) and leaderboard(folder) == board
    record = json.loads(newer.read_text())
    newer.write_text(json.dumps(record | {"format_version": record["format_version"] + 1}))
    before, said = run_files(folder), run(BASELINES, folder, succeeds=False)
    assert "Upgrade forecastlab" in said and run_files(folder) == before, said
    return "truncated files were written again, and a run of a newer format was left alone"


def memory(folder, flags):
    small = ["model=lstm", "data.stops=8", "data.days=10", "trainer.epochs=1", f"seed=range({flags.small_jobs})"]
    sweep, megabytes = start(small, folder), []
    for line in sweep.stdout:
        if line.startswith("["):
            megabytes.append(
                int(Path(f"/proc/{sweep.pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6
            )
    assert sweep.wait() == 0 and len(megabytes) == flags.small_jobs
    quarter = flags.small_jobs // 4
    peaks = [round(max(megabytes[part * quarter : (part + 1) * quarter])) for part in range(4)]
    assert peaks[-1] < 1.1 * peaks[0], peaks
    return f"the most resident MB in each quarter of {flags.small_jobs} fits: {peaks}"


if __name__ == "__main__":
    checks = {check.__name__: check for check in (kills, interrupt, shared, full_disk, read_only, stored_files, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"by default all of: {', '.join(checks)}")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--small-jobs", type=int, default=200)
    flags = parser.parse_intermixed_args()
    # A background job ignores SIGINT. Restore the handler, so that the sweeps do not inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        for name in flags.checks or checks:
            Path(scratch, name).mkdir()
            print(f"{name}: {checks[name](Path(scratch, name), flags).strip()}", flush=True)
