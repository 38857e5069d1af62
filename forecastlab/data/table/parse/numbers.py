"""Cells to numbers, as people write them. A cell that is no number, or could be two, is refused."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from forecastlab.data.forecast import chunks
from forecastlab.data.table.advice import Choice, Unsettled
from forecastlab.data.table.detect.encoded import decoded
from forecastlab.data.table.detect.kinds import ABSENT, CURRENCIES, FLAG
from forecastlab.data.table.detect.settings import TableSettings
from forecastlab.data.table.detect.sheet import Sheet, is_text
from forecastlab.data.table.parse.suffixes import is_out_of_proportion, split_suffixes
from forecastlab.errors import UserError
from forecastlab.messages.data import FlagsDropped, LimitsHalved, PointMayGroupThousands, SuffixesScaled

_MARKS = {"point": ".", "comma": ","}
_LONGEST_MARKER = 30
_CELLS_AT_ONCE = 1 << 20
_SPACES = "[ '\u2019\xa0\u202f\u2009]"
_DASH = f"^[{CURRENCIES} ]*(--?|[\u2013\u2014\u2212])[{CURRENCIES} ]*$"
_PLAIN_CHARACTERS = str.maketrans("０１２３４５６７８９．，－\u2212\u2013", "0123456789.,---")  # noqa: RUF001


def _written_with(mark: str) -> str:
    """The pattern of a number with this decimal mark, in which the other mark or a space may group digits."""
    group = rf"(\{'.' if mark == ',' else ','}|{_SPACES})"
    return rf"^[-+]?((\d+|[1-9]\d{{0,2}}({group}\d{{2,3}})*{group}\d{{3}})(\{mark}\d*)?|\{mark}\d+)(e[-+]?\d+)?$"


def read_numbers(
    sheet: Sheet, columns: Sequence[int], settings: TableSettings, allow_infinite: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Values [row, column], NaN where there is none; and where that is because of a marker in data.missing.

    `allow_infinite` allows infinity, as between two nodes that no road joins.
    """
    shape = (len(columns), len(sheet))
    values, marked = np.empty(shape), np.zeros(shape, bool)
    texts = [place for place, column in enumerate(columns) if is_text(sheet.columns[column])]
    for place in sorted(set(range(len(columns))) - set(texts)):
        if sheet.kind(columns[place]) == "date":
            raise UserError(f"{sheet.quote(0, columns[place])}, which is not a number.", "Name another column.")
        values[place] = sheet.columns[columns[place]].cast(pa.float64(), safe=False).to_numpy()
    if texts:
        parsed, declared = _NumberParser(sheet, [columns[place] for place in texts], settings).numbers()
        if len(texts) == len(columns):  # spares a copy
            values, marked = np.require(parsed, requirements="W").reshape(shape), marked | declared.reshape(shape)
        else:
            values[texts], marked[texts] = parsed.reshape(len(texts), -1), declared.reshape(len(texts), -1)
    for marker in settings.missing or ():
        if re.fullmatch(r"[-+]?(\d*\.?\d+(e[-+]?\d+)?|inf)", marker):
            # A float32 column holds -99.9 only roughly.
            marked |= (values == float(marker)) | (values == float(np.float32(marker)))
    values[marked] = np.nan
    if not allow_infinite and (infinite := np.isinf(values)).any():
        place, row = np.argwhere(infinite)[0]
        markers = (*(settings.missing or ()), "inf", "-inf")
        raise Unsettled(
            f"{sheet.quote(row, columns[place])}, which is not a finite number.",
            "If it is mistyped, mend it.",
            [Choice("missing", markers, "to treat it as a gap")],
        )
    return values.T, marked.T


class _NumberParser:
    """Parses several text columns as one array, because one decimal mark holds for all of them."""

    def __init__(self, sheet: Sheet, columns: list[int], settings: TableSettings) -> None:
        self.sheet, self.columns, self.settings = sheet, columns, settings
        self.cells = decoded(sheet.columns[columns[0]])
        if len(columns) > 1:
            self.cells = pa.chunked_array([pa.concat_arrays([part for c in columns for part in sheet.text(c).chunks])])

    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        markers = [marker.strip().lower() for marker in self.settings.missing or ()]
        values = self._parse_plain(self.cells)
        if values is None and "" not in markers:
            values = self._parse_plain(pc.if_else(pc.equal(self.cells, ""), None, self.cells))
        if values is not None:
            return values, np.zeros(len(values), bool)
        typed = pc.utf8_trim_whitespace(self.cells)
        declared = pc.is_in(pc.utf8_lower(typed), pa.array(markers, pa.string()))
        cells, factors = split_suffixes(self._without_dashes(pc.if_else(declared, "", typed)))
        cells = pc.utf8_lower(self._without_flags(cells))
        cells = pc.if_else(pc.is_in(cells, pa.array(ABSENT)), None, cells)
        below = pc.fill_null(pc.starts_with(cells, "<"), False).to_numpy()
        if below.any():
            cells = pc.replace_substring_regex(cells, "^< ?", "")
        values = self._parse_plain(cells)
        if values is None:
            values = self._parse_formatted(cells)
        if factors is not None:
            values = self._scaled(values, factors)
        return self._halved(values, below) if below.any() else values, declared.to_numpy()

    def _without_dashes(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        dashes = pc.match_substring_regex(cells, _DASH)
        if (at := _first(dashes)) < 0:
            return cells
        if not self.settings.dash:
            raise Unsettled(
                f"{self._quote(at)}, which may mean zero or a missing value.",
                choices=[Choice("dash", "zero"), Choice("dash", "missing")],
            )
        return pc.if_else(dashes, "0" if self.settings.dash == "zero" else "", cells)

    def _scaled(self, values: np.ndarray, factors: np.ndarray) -> np.ndarray:
        for start in range(0, len(values), len(self.sheet)):
            column = slice(start, start + len(self.sheet))
            if (factors[column] > 1).any() and is_out_of_proportion(values[column], factors[column]):
                raise self._not_a_number(start + int(np.argmax(factors[column] > 1)))
        may_be_a_unit = len(set(factors[~np.isnan(values)])) == 1  # as in 293K
        remark = SuffixesScaled(int((factors > 1).sum()), self.cells[int(np.argmax(factors > 1))].as_py())
        (self.sheet.warnings if may_be_a_unit else self.sheet.notes).append(remark)
        return np.where(factors > 1, np.round(values * factors, 3), values)

    def _without_flags(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        flagged = pc.and_not(pc.match_substring_regex(cells, rf"[\d:]{FLAG}$"), pc.ends_with(cells, " bn"))
        if (at := _first(flagged)) < 0:
            return cells
        count = pc.sum(flagged).as_py()
        may_be_units = count > pc.sum(pc.match_substring_regex(cells, r"\d")).as_py() * 0.9
        (self.sheet.warnings if may_be_units else self.sheet.notes).append(FlagsDropped(count, cells[at].as_py()))
        return pc.if_else(flagged, pc.replace_substring_regex(cells, f"{FLAG}$", ""), cells)

    def _halved(self, values: np.ndarray, below: np.ndarray) -> np.ndarray:
        """A value such as <1 is under a limit of detection, so only one that no exact value lies under is read."""
        least = np.min(values, where=~below & (values > 0), initial=np.inf)
        if (wrong := below & ~((values > 0) & (values <= least))).any():
            raise self._not_a_number(int(wrong.argmax()))
        self.sheet.notes.append(LimitsHalved(int(below.sum()), float(values[below][0])))
        return np.where(below, values / 2, values)

    def _parse_plain(self, cells: pa.ChunkedArray) -> np.ndarray | None:
        """The quick way, for numbers as programs write them."""
        values = np.empty(len(cells))
        try:
            for part in chunks(len(cells), 1, _CELLS_AT_ONCE):
                values[part] = cells[part].cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            return None
        if _first(pc.match_substring_regex(cells[:1000], r"^[-+]?(0|\d{4,})\.|\.(\d\d?|\d{4,})$")) >= 0:
            self.sheet.decimal = "."
        elif _first(pc.match_substring(cells, ".")) >= 0 and self._decimal_mark(self._normalize_signs(cells)) == ",":
            return None
        return values

    def _parse_formatted(self, cells: pa.ChunkedArray) -> np.ndarray:
        """The slow way, for thousands marks, decimal commas and currency signs."""
        cells = self._normalize_signs(cells)
        mark = self._decimal_mark(cells)
        cells = pc.replace_substring_regex(cells, rf"\{'.' if mark == ',' else ','}|{_SPACES}", "")
        return pc.replace_substring(cells, ",", ".").cast(pa.float64()).to_numpy()

    def _normalize_signs(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Without a currency sign, and with any kind of minus as a hyphen in front."""
        cells = pc.utf8_lower(cells)
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            for code, plain in _PLAIN_CHARACTERS.items():
                cells = pc.replace_substring(cells, chr(code), chr(plain))
        if _first(pc.match_substring_regex(cells, rf"[{CURRENCIES}(]|\d-$")) < 0:
            return cells
        firsts = [_first(pc.match_substring(cells, sign)) for sign in CURRENCIES]
        for one, other in pairwise(at for at in firsts if at >= 0):
            if one // len(self.sheet) == other // len(self.sheet):
                raise UserError(f"{self._quote(other)}, in other units than above or below.", "Convert it to one unit.")
        cells = pc.replace_substring_regex(cells, rf"{_SPACES}*[{CURRENCIES}]{_SPACES}*", "", max_replacements=1)
        return pc.replace_substring_regex(cells, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")

    def _decimal_mark(self, cells: pa.ChunkedArray) -> str:
        special = pc.match_substring_regex(cells, "^[-+]?(inf|infinity|nan)$")
        fits = {mark: pc.or_(special, pc.match_substring_regex(cells, _written_with(mark))) for mark in ".,"}
        if (at := _first(pc.invert(pc.or_(fits["."], fits[","])))) >= 0:
            raise self._not_a_number(at)
        against = {mark: _first(pc.invert(fit)) for mark, fit in fits.items()}
        if min(against.values()) >= 0:
            rarer = max(fits, key=lambda mark: pc.sum(fits[mark]).as_py())
            raise UserError(
                f"{self._quote(against[rarer])}, but other values have {rarer!r} as their decimal mark.",
                "Write all numbers one way.",
            )
        if max(against.values()) >= 0:
            self.sheet.decimal = min(against, key=against.__getitem__)
            return self.sheet.decimal
        if (at := _first(pc.match_substring_regex(cells, "[.,]"))) < 0:
            return "."
        if mark := _MARKS.get(self.settings.decimal or "") or self.sheet.decimal or self._guess_mark(cells, at):
            return mark
        raise Unsettled(
            f"{self._quote(at)}, in which the mark may be decimal or may group thousands.",
            choices=[Choice("decimal", "point", "(1,234.5)"), Choice("decimal", "comma", "(1.234,5)")],
        )

    def _guess_mark(self, cells: pa.ChunkedArray, at: int) -> str | None:
        """For marks that are all followed by three digits. Values such as 987 beside them suggest a thousands mark."""
        hundreds = _first(pc.match_substring_regex(cells, r"^-?\d{3}$")) >= 0
        if "," in cells[at].as_py():
            return "." if hundreds and self.sheet.separator == "," else None
        sheet = self.sheet
        starts = [cell for row in range(min(len(sheet), 20)) for cell in sheet.row(row)[:50]]
        dates = [cell for column, cell in enumerate(sheet.row(0)[:50]) if sheet.kind(column) == "date"]
        if hundreds or any(re.match(r"\d\d?\.\d", cell) for cell in dates):
            return None  # where dates are written so, a point may group thousands
        shown_beside = any(re.fullmatch(r"-?(0\.\d+|\d+\.(\d\d?|\d{4,}))", cell) for cell in starts)
        if sheet.separator == ";" and not shown_beside:
            return None
        if sheet.separator == ";" or (sheet.separator not in (",", None) and not shown_beside):
            sheet.warnings.append(PointMayGroupThousands(self._quote(at)))
        return "."

    def _not_a_number(self, at: int) -> UserError:
        cause, cell = f"{self._quote(at)}, which is not a number.", self.cells[at].as_py().strip()
        if len(cell) > _LONGEST_MARKER or re.search(r"\d", cell):
            return UserError(cause, "Mend it.")
        markers = (*(self.settings.missing or ()), cell)
        return Unsettled(
            cause, "If it is mistyped, mend it.", [Choice("missing", markers, "if it marks a missing value")]
        )

    def _quote(self, at: int) -> str:
        place, row = divmod(at, len(self.sheet))
        return self.sheet.quote(row, self.columns[place])


def _first(flags: pa.ChunkedArray) -> int:
    return pc.index(flags, True).as_py()
