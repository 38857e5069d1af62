"""The one table in a zip archive, among its notes and metadata."""

import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

from forecastlab.data.limits import check_bytes
from forecastlab.data.table.detect.kinds import folded, words
from forecastlab.errors import UserError
from forecastlab.messages.base import Message, Names, some
from forecastlab.messages.data import MemberRead, OtherMembersIgnored

_NO_TABLE = re.compile(r"\.(md|pdf|html?|json|xml|docx?|png|jpe?g|crc|ya?ml|py|r|zip)$", re.IGNORECASE)
_ABOUT_THE_DATA = re.compile(r"\b(meta ?dat[a-z]*|read ?me|licen[sc]e|citation|codebook|dictionary)\b")
_LOOKUPS = {"note", "notes", "codes", "flags"}
_PARQUET_PART = re.compile(r"((?:[^=/]*/)*)(?:part[^/]*|[^/]*=.*)\.parquet")
_MUCH_LARGER = 20  # a table this many times as large as every other is read without asking for data.sheet


def is_archive(file: Path) -> bool:
    """By its content, since a download is often misnamed. Workbooks and NumPy's files are zips too."""
    return file.is_file() and file.suffix.lower() != ".npz" and zipfile.is_zipfile(file) and not is_workbook(file)


def is_workbook(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())


def unpack_table(file: Path, folder: Path, wanted: str | None) -> tuple[Path, Message | None, bool]:
    """The table or its parts in `folder`, what to say of the choice, and whether `wanted` (data.sheet) named it."""
    with zipfile.ZipFile(file) as archive:
        members = _visible_members(archive)
        named = [each for each in members if wanted and folded(wanted) in _spellings(each.filename)]
        tables = named or _without_descriptions(members)
        if not tables:
            raise UserError(f"{file.name} holds no table.", "Unpack it, and set data.path to the file with the data.")
        if not wanted and (root := _root_of_parquet_parts(tables)) is not None:
            check_bytes(sum(each.file_size for each in tables), file)
            archive.extractall(folder / file.name, tables)
            return folder / file.name / root.lstrip("/"), None, False
        chosen, *others = tables
        _refuse_unclear_or_locked(file, tables, wanted)
        check_bytes(chosen.file_size, file)
        path = folder / PurePosixPath(chosen.filename).name
        with archive.open(chosen) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
    if others:
        return path, OtherMembersIgnored(chosen.filename, Names.of(each.filename for each in others)), False
    return path, MemberRead(chosen.filename, file.name) if len(members) > 1 else None, bool(named)


def _visible_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """The largest comes first."""
    members = [each for each in archive.infolist() if not each.is_dir() and not _is_hidden(each.filename)]
    return sorted(members, key=lambda member: -member.file_size)


def _root_of_parquet_parts(tables: list[zipfile.ZipInfo]) -> str | None:
    """The folder that they share, if all are parts of one Parquet table."""
    roots = {found and found[1] for found in (_PARQUET_PART.fullmatch(each.filename) for each in tables)}
    root = roots.pop()
    return None if roots or root is None or ".." in root else root


def _refuse_unclear_or_locked(file: Path, tables: list[zipfile.ZipInfo], wanted: str | None) -> None:
    chosen, *others = tables
    if others and (wanted or chosen.file_size < _MUCH_LARGER * others[0].file_size):
        names = [each.filename for each in tables]
        raise UserError(f"{file.name} holds several tables: {some(names)}.", "Set data.sheet to the one to read.")
    if chosen.flag_bits & 1:
        raise UserError(f"{file.name} has a password.", "Unpack it, and set data.path to the file with the data.")


def _without_descriptions(members: list[zipfile.ZipInfo]) -> list[zipfile.ZipInfo]:
    """The largest comes first. Metadata may outgrow its data, but a list of codes does not."""
    members = [each for each in members if not _NO_TABLE.search(each.filename)]
    spelt = {each: words(PurePosixPath(each.filename).name) for each in members}
    tables = [each for each in members if not _ABOUT_THE_DATA.search(" ".join(spelt[each]))] or members
    return tables[:1] + [each for each in tables[1:] if _LOOKUPS.isdisjoint(spelt[each])]


def _is_hidden(name: str) -> bool:
    """As what a Mac adds."""
    return any(part.startswith(".") or part == "__MACOSX" for part in PurePosixPath(name).parts)


def _spellings(name: str) -> list[str]:
    path = PurePosixPath(name)
    return [folded(spelling) for spelling in (name, path.name, path.stem)]
