"""The file that keeps compiled code between processes. Whatever goes wrong with it costs only time."""

import hashlib
import logging
import os
import pickle
import sqlite3
import stat
import threading
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from forecastlab.support.files import discard

log = logging.getLogger(__name__)
MOST_BYTES = 256 << 20  # beyond this, the older half of the entries is removed


class KernelDatabase:
    """Values by key, in SQLite, whose writes are atomic and which several processes may use at once.

    `makers` names all that decides the values beside their keys. Without a usable file, they stay in memory.
    """

    def __init__(self, file: Path | None, makers: str, is_ours: bool = False) -> None:
        self._file, self._makers, self._lock = file, makers, threading.Lock()
        self._is_ours = is_ours  # only then may it be removed
        self._connection = self._opened(file) if file else _connect(":memory:")

    def get(self, table: str, key: object) -> Any:
        """None where the value is absent or damaged."""
        digest = self._digest(table, key)
        for (packed,) in self._execute("SELECT packed FROM entries WHERE digest = ?", digest):
            with suppress(zlib.error, TypeError):  # zlib tests a checksum
                if (content := zlib.decompress(packed)).startswith(digest):
                    return pickle.loads(content.removeprefix(digest))
        return None

    def put(self, table: str, key: object, value: Any) -> None:
        digest = self._digest(table, key)
        self._execute("REPLACE INTO entries VALUES (?, ?)", digest, zlib.compress(digest + pickle.dumps(value), 1))
        used = "SELECT (page_count - freelist_count) * page_size"
        sizes = self._execute(f"{used} FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
        if sizes and sizes[0][0] > MOST_BYTES:  # the older half goes, and new entries take its pages
            self._execute("DELETE FROM entries WHERE rowid <= (SELECT avg(rowid) FROM entries)")

    def _digest(self, table: str, key: object) -> bytes:
        return hashlib.sha256(repr((self._makers, table, key)).encode()).digest()

    def _opened(self, file: Path) -> sqlite3.Connection:
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if all(map(_is_private, [file.parent, file.resolve().parent, *filter(Path.exists, _with_logs(file))])):
                return _connect(file)
            log.warning("WARNING: Other users can write to %s or its folder, so kernels are not kept there.", file)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
        return _connect(":memory:")

    def _execute(self, statement: str, *values: bytes) -> list[Any]:
        with self._lock:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                self._connection.close()
                self._give_up(error)
                self._connection = _connect(":memory:")
                return []

    def _give_up(self, error: Exception) -> None:
        """A damaged file of ours is removed, so that the next process starts a new one."""
        level = logging.DEBUG if self._is_ours else logging.WARNING
        log.log(level, "Kernels are not kept in %s: %s", self._file, error)
        passing = isinstance(error, OSError | sqlite3.OperationalError)  # such as a full disk or a lock
        if self._file and self._is_ours and not passing:
            remove_database(self._file)


def remove_database(file: Path) -> None:
    for part in filter(Path.is_file, _with_logs(file)):
        discard(part)


def _with_logs(file: Path) -> list[Path]:
    return [file.with_name(file.name + ending) for ending in ("", "-wal", "-shm")]


def _is_private(path: Path) -> bool:
    """The entries are run as code, so nobody else may be able to write them. Windows has no such modes."""
    status = path.stat()
    return os.name == "nt" or (status.st_uid in (0, os.getuid()) and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def _connect(file: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
    with suppress(sqlite3.OperationalError):  # another process is setting it
        connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("CREATE TABLE IF NOT EXISTS entries (digest BLOB PRIMARY KEY, packed BLOB)")
    return connection
