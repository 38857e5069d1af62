"""What a cell or a column looks like. This only assigns roles: the values are read, strictly, elsewhere."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Kind = Literal["blank", "number", "date", "clock", "text"]

ABSENT: tuple[str, ...] = ("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "\\n")
ABSENT += ("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
TIME_NAMES = ("ds", "datetime", "timestamp", "date", "time", "period", "month", "week", "day", "quarter", "year")
TIME_PARTS = {
    "year": ("year", "yr", "yyyy"),
    "quarter": ("quarter", "qtr"),
    "month": ("month", "mnth", "mo", "mon", "mm"),
    "week": ("week", "wk"),
    "day": ("day", "dy", "dd"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute", "min"),
    "second": ("second", "sec"),
}
CURRENCIES = "$€£¥₹%"

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_DATE = re.compile(
    rf"""({_WEEKDAY})?(
        \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.](\d{{4}}|\d\d) | \d{{4}}[-/]\d\d? | \d\d?[-/]\d{{4}}
        | \d{{8}}(?=t\d|\ \d\d?:) | \d{{4}}年\d\d?月(\d\d?日)?
        | (\d\d?(st|nd|rd|th)?[-/. ]*)?{_MONTH}[-/, ']*(\d\d?(st|nd|rd|th)?[-/, ]+)?(\d{{4}}|\d\d)
        | \d{{4}}[-/ ]*{_MONTH}([-/ ]\d\d?)?
        | \d{{4}}[-/ ]?[qwm]\ ?\d\d? | [qw]\d\d?[-/ ]\d{{4}}
    )([t_,: ]+\d[\d:.,]*\ ?([ap]m)?\ ?(z|utc|gmt)?\ ?([-+][\d:]+)?(\ [a-z]{{3,4}})?)?""",
    re.VERBOSE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?")
_SIGNS = rf"[-+\u2212()\s{CURRENCIES}]*"
_NUMBER = re.compile(rf"{_SIGNS}([.,]?\d[\d.,'\u2019\s]*(e[-+]?\d+)?|inf(inity)?){_SIGNS}")


@lru_cache(maxsize=1 << 16)
def kind(cell: str) -> Kind:
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    if text in ABSENT:
        return "blank"
    if _DATE.fullmatch(text):
        return "date"
    if _NUMBER.fullmatch(text):
        return "number"
    return "clock" if _CLOCK.fullmatch(text) else "text"


def usual_kind(cells: Iterable[str]) -> Kind:
    """The commonest kind. Blank cells, and placeholders such as a dash or a question mark, do not count."""
    counts = Counter(kind(cell) for cell in cells if any(map(str.isalnum, cell)) or len(cell.strip()) > 2)
    del counts["blank"]
    return max(counts, key=lambda found: (counts[found], found != "text"), default="blank")


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(" \t\r\n\xa0\0\ufeff\u200b")


def folded(name: str) -> str:
    """Equal for `Unique ID`, `unique_id` and `uniqueId`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
