"""A folder that we write into and that may also hold the user's files, which are never removed or overwritten."""

import json
import logging
import os
import shutil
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
Manifest = dict[str, list[str]]  # a file's path within the folder -> the hashes of what we have written there


@dataclass(frozen=True)
class OutputFolder:
    """A manifest in the folder lists our files. `unlisted` gives one where there is none."""

    path: Path
    unlisted: Callable[[Path], Manifest] = lambda _: {}

    def check(self, names: Iterable[str]) -> None:
        """Raise UserError where one of the user's files has the place of one that is to be written."""
        ours = self.manifest()
        for name in names:
            target = self.path / name
            in_the_way = [parent for parent in target.parents if parent.is_file()]
            if os.path.lexists(target) and (name not in ours or not target.is_file()):
                in_the_way.append(target)
            if in_the_way:
                raise ForeignFile(in_the_way[0])

    def untouched(self) -> set[str]:
        """The files that are as we wrote them."""
        present = {name: hashes for name, hashes in self.manifest().items() if (self.path / name).is_file()}
        return {name for name, hashes in present.items() if file_hash(self.path / name) in hashes}

    def publish(self, source: Path, replacing: Iterable[str] | None = None) -> None:
        """Move the files of `source` in. Of our other files, those in `replacing` go; by default, all."""
        new = {file.relative_to(source).as_posix(): [file_hash(file)] for file in source.rglob("*") if file.is_file()}
        self.check(new)
        old = self.manifest()
        going = {*new, *(old if replacing is None else replacing)}
        staying = {name: hashes for name, hashes in old.items() if name not in going}
        # Until all files have moved, both versions are listed, so that a kill leaves none that looks foreign.
        self._write_manifest({name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name, hashes in old.items():
            file = self.path / name
            if name in staying or not file.is_file():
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
        self._write_manifest(staying | new)

    def manifest(self) -> Manifest:
        try:
            listed = TypeAdapter(Manifest).validate_json((self.path / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return self.unlisted(self.path)
        # The folder may come from someone else, so no entry may lead out of it.
        inside = self.path.resolve()
        return {name: hashes for name, hashes in listed.items() if (inside / name).resolve().is_relative_to(inside)}

    def _write_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / MANIFEST, json.dumps(manifest, indent=1, sort_keys=True))
