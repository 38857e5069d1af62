"""Where a run came from: the git commit of the user's code, and the processor."""

import platform
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

_MOST_SECONDS = 10  # for git, in a huge repository


@dataclass(frozen=True)
class Commit:
    commit: str
    dirty: bool  # a tracked file has changed, or a module that the run used is not tracked


def users_commit(modules: Iterable[str], command_start: float) -> Commit | None:
    """Of the repository that holds the first of those modules or, without any, the working folder."""
    files = tuple(file for name in modules if (file := getattr(sys.modules.get(name), "__file__", None)))
    return _commit(Path(files[0]).parent if files else Path.cwd(), files, command_start)


@lru_cache(maxsize=8)  # asked once for each command
def _commit(folder: Path, files: tuple[str, ...], command_start: float) -> Commit | None:
    if (head := _git(folder, "rev-parse", "HEAD")) is None:
        return None
    changed = _git(folder, "status", "--porcelain", "--untracked-files=no") != ""
    untracked = bool(files) and _git(folder, "ls-files", "--error-unmatch", "--", *files) is None
    return Commit(head, changed or untracked)


def _git(folder: Path, *arguments: str) -> str | None:
    """None where git is absent or fails."""
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, check=True, timeout=_MOST_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()


@cache
def processor() -> str:
    """On Linux, `platform` knows only the architecture."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text("utf-8").splitlines() if listing.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()
