"""A folder that we write into and that may also hold the user's files, which are never removed or overwritten."""

import json
import logging
import os
import shutil
import statistics
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from forecastlab.errors import ForeignFile
from forecastlab.messages.studies import EditedFileKept
from forecastlab.support.files import file_hash, free_name, write_text

log = logging.getLogger(__name__)
MANIFEST = ".forecastlab-files.json"
_WRITING_SECONDS = 15  # more than lies between the files of one report
Manifest = dict[str, list[str]]  # a file's path within the folder -> the hashes of what we have written there


@dataclass(frozen=True)
class OutputFolder:
    """A manifest in the folder lists our files. `recognise` finds them by their content where there is none."""

    path: Path
    recognise: Callable[[Path], Iterable[Path]]

    def check(self, names: Iterable[str]) -> None:
        """Raise UserError where one of the user's files has the place of one that is to be written."""
        ours = self._manifest()
        for name in names:
            target = self.path / name
            in_the_way = [parent for parent in target.parents if parent.is_file()]
            if os.path.lexists(target) and (name not in ours or not target.is_file()):
                in_the_way.append(target)
            if in_the_way:
                raise ForeignFile(in_the_way[0])

    def has(self, name: str) -> bool:
        """True where we wrote that file."""
        return name in self._manifest() and (self.path / name).is_file()

    def publish(self, source: Path) -> None:
        """Move the files of `source` in, in place of all that we wrote here before."""
        new = {file.relative_to(source).as_posix(): [file_hash(file)] for file in source.rglob("*") if file.is_file()}
        self.check(new)
        old = self._manifest()
        # Until all files have moved, both versions are listed, so that a kill leaves none that looks foreign.
        self._write_manifest({name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name, hashes in old.items():
            file = self.path / name
            if not file.is_file():
                continue
            if file_hash(file) not in hashes:
                log.warning("WARNING: %s", EditedFileKept(str(file), file.rename(free_name(file)).name))
            elif name not in new:
                file.unlink()
                with suppress(OSError):  # it still holds other files
                    file.parent.rmdir()
        for name in new:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source / name, self.path / name)
        self._write_manifest(new)

    def _manifest(self) -> Manifest:
        try:
            listed = TypeAdapter(Manifest).validate_json((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return self._inferred_manifest()
        # The folder may come from someone else, so no entry may lead out of it.
        inside = self.path.resolve()
        return {name: hashes for name, hashes in listed.items() if (inside / name).resolve().is_relative_to(inside)}

    def _inferred_manifest(self) -> Manifest:
        """Our files were written together, so one that is much newer than most of them has been edited."""
        times = {file: file.stat().st_mtime for file in self.recognise(self.path)}
        latest = statistics.median_low(times.values() or [0]) + _WRITING_SECONDS
        return {
            file.relative_to(self.path).as_posix(): [file_hash(file)] if time <= latest else []
            for file, time in times.items()
        }

    def _write_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / MANIFEST, json.dumps(manifest, indent=1, sort_keys=True))
