"""Delivered tables as later commands read them: Parquet files in one archive. A CSV file is only ever an output."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import pandas as pd

from forecastlab.messages.base import Message, as_message, to_stored
from forecastlab.runs.delivered import Delivered
from forecastlab.runs.files import Damaged
from forecastlab.support.files import atomically

TABLES_FILE = "tables.zip"
_NOTES, _PARQUET = "notes.json", ".parquet"


class Tables(ABC):
    @abstractmethod
    def names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def notes(self) -> tuple[Message, ...]: ...

    @abstractmethod
    def table(self, name: str) -> pd.DataFrame: ...

    @abstractmethod
    def check_whole(self) -> None:
        """Raise Damaged where they cannot be read."""

    def delivered(self) -> Delivered:
        return Delivered(**{name: self.table(name) for name in self.names()}, notes=self.notes())


@dataclass(frozen=True)
class TableArchive(Tables):
    path: Path

    def names(self) -> tuple[str, ...]:
        with self._opened() as archive:
            return tuple(name.removesuffix(_PARQUET) for name in archive.namelist() if name != _NOTES)

    def notes(self) -> tuple[Message, ...]:
        with self._opened() as archive:
            return tuple(map(as_message, json.loads(archive.read(_NOTES))))

    def table(self, name: str) -> pd.DataFrame:
        with self._opened() as archive:
            return pd.read_parquet(io.BytesIO(archive.read(name + _PARQUET)))

    def check_whole(self) -> None:
        self.notes()

    @contextmanager
    def _opened(self) -> Iterator[ZipFile]:
        try:
            with ZipFile(self.path) as archive:
                yield archive
        except (FileNotFoundError, BadZipFile, KeyError) as error:
            raise Damaged(self.path, error) from None


def write_archive(path: Path, delivered: Delivered) -> None:
    with atomically(path) as scratch, ZipFile(scratch, "w") as archive:
        archive.writestr(_NOTES, json.dumps(list(map(to_stored, delivered.notes))))
        for name, table in delivered.tables.items():
            repeating = [column for column in table if column != "mean"]  # Parquet would seek its repeats in vain
            content = table.to_parquet(index=False, use_dictionary=repeating, write_statistics=False)
            archive.writestr(name + _PARQUET, content)
