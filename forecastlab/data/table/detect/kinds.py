"""What a cell or a column looks like. This only assigns roles: the values are read, strictly, elsewhere."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from forecastlab.data.table.detect.months import in_english
from forecastlab.data.time.period_labels import PeriodLabel

Kind = Literal["blank", "number", "date", "clock", "text"]

ABSENT: tuple[str, ...] = ("", "na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "\\n")
ABSENT += (":", ".", "..", "...", "…", "---", "***", "****", "*****", "n/e")  # as statistics offices write it
ABSENT += ("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
TIME_NAMES = ("ds", "datetime", "timestamp", "date", "time", "period", "month", "week", "day", "quarter", "year")
TIME_PARTS = {
    "year": ("year", "yr", "yyyy", "mmwr year", "jahr", "año", "année", "annee", "anno", "ano", "jaar", "år", "rok"),
    "quarter": ("quarter", "qtr", "quartal", "trimestre", "kwartaal", "kvartal"),
    "month": ("month", "mnth", "mo", "mon", "mm", "monat", "mois", "mes", "mês", "mese", "maand", "månad", "måned"),
    "week": ("week", "wk", "mmwr week", "woche", "kalenderwoche", "kw", "semaine", "semana", "settimana"),
    "day": ("day", "dy", "dd", "tag", "jour", "día", "dia", "giorno", "dag"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute", "min"),
    "second": ("second", "sec"),
}
CURRENCIES = "$€£¥₹%"
PADDING = " \t\r\n\xa0\0\ufeff\u200b"
COMMENT = "(?:#|%|//)"
SCALES = {"K": 1e3, "k": 1e3, "Tsd": 1e3, "M": 1e6, "m": 1e6, "MM": 1e6, "mn": 1e6, "Mio": 1e6}
SCALES |= {"B": 1e9, "bn": 1e9, "Bn": 1e9, "Mrd": 1e9, "T": 1e12}
SUFFIX = rf"(?:{'|'.join(SCALES)})\.?"
_SUM = "(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|insgesamt|zusammen|totaal|totale|totalt|suma"
_STATISTIC = r"average|avg|mean|median|min(?:imum)?|max(?:imum)?|annual|year|ytd|jahr|\w*durchschnitt|moyenne|promedio"
NAME_OF_A_SUM = re.compile(rf"(?i)(?<![^\W_])(?:{_SUM}|all|overall|ensemble)(?![^\W_])")
TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|average|mean)( \d+)?:?")  # below any table
SUBTOTAL = re.compile(rf"(?i)(?:.+ )?(?:{_SUM})\b.*")
SUMMARY = re.compile(rf"{SUBTOTAL.pattern}|(?:\d{{4}} )?(?:{_STATISTIC})\b(?! ?\d+$).*")  # where a time belongs
# After a value, such as Eurostat's p for provisional. Letters that are also common units are not among them.
FLAG = r"( [bcdefinprsuvz]| [bdefipu]{2,3}| @[cC]|[eE]| ?[(\[][a-zA-Z][)\]]| ?\*{1,2}|#)"
_FLAG_OF_A_PERIOD = re.compile(r"(?<=\w) ?\*{1,2}$|(?<=\d)( ?\([a-zA-Z]{1,2}\)|[efpEFP])$")
# Two times, of which the first counts. The second may be a time of day only if the first has one too.
_DAY = r"(?:\d{4}|\d[./]\d+[./]\d)"
_UNTIL = r"(?: [-\u2013] | to | bis |(?<=z)/)"
INTERVAL = rf"^(.*?{_DAY}.*?)(?:{_UNTIL}.*{_DAY}.*|(?<=:\d\d){_UNTIL}\d\d?:\d\d(?::\d\d)?)$"
ZONE_NAME = r" ?\([a-z]{3,4}\)"

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+"
_DATE = re.compile(
    rf"""({_WEEKDAY})?(
        \d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.](\d{{4}}|\d\d) | \d{{4}}[-/]\d\d? | \d\d?[-/]\d{{4}}
        | \d{{8}}(?=t\d|\ \d\d?:) | \d{{4}}年\d\d?月(\d\d?日)?
        | (\d\d?(st|nd|rd|th)?[-/. ]*)?{_MONTH}[-/, ']*(\d\d?(st|nd|rd|th)?[-/, ]+)?(\d{{4}}|\d\d)
        | \d{{4}}[-/ ]*{_MONTH}([-/ ]\d\d?)?
        | \d{{4}}[-/ ]?m\ ?\d\d?
    )([t_,: ]+\d[\d:.,]*\ ?([ap]m)?\ ?(z|utc|gmt)?\ ?([-+][\d:]+)?(\ [a-z]{{3,4}})?)?""",
    re.VERBOSE,
)
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?( ?- ?\d\d?:\d\d(:\d\d)?)?")
_SIGNS = rf"[-+\u2212()\s{CURRENCIES}]*"
_NUMBER = re.compile(rf"<?{_SIGNS}([.,]?\d[\d.,'\u2019\s]*?(e[-+]?\d+)?|inf(inity)?){_SIGNS}{FLAG}?")
_SCALED = re.compile(rf"{_SIGNS}\d[\d.,]*\s?{SUFFIX}{_SIGNS}")


@lru_cache(maxsize=1 << 16)
def kind(cell: str) -> Kind:
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    if text in ABSENT or re.fullmatch(f":{FLAG}", text):
        return "blank"
    if _DATE.fullmatch(re.sub(ZONE_NAME, "", re.sub(INTERVAL, r"\1", text[:100]))):
        return "date"
    if len(text) < 400 and _NUMBER.fullmatch(text):
        return "number"
    if len(text) < 30 and PeriodLabel.of(text) and not re.fullmatch(r"[xyf]\d{4}", text):  # as an id may be written
        return "date"
    if len(text) < 60 and (english := in_english(text)) != text and kind(english) == "date":
        return "date"
    return "clock" if _CLOCK.fullmatch(text) else "text"


def is_number(cell: str) -> bool:
    """Also with a suffix, as in 1.2K, which only its column can tell from a name."""
    return kind(cell) == "number" or bool(_SCALED.fullmatch(cell))


def is_compact_date(text: str) -> bool:
    """Such as 202401 or 20240131."""
    return bool(re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])?", text))


def is_year(text: str) -> bool:
    return bool(re.fullmatch(r"(1[6-9]|2[01])\d\d(\.0)?", text))


def is_period_label(text: str) -> bool:
    """Such as FY19 or 2019Q1, but not 2019-01."""
    return kind(text) == "date" and not _DATE.fullmatch(text.lower())


def without_flag(text: str) -> str:
    """A year or period without its mark of an estimate, as in `2023E` or `Jun 2021 (p)`. Other text stays."""
    bare = _FLAG_OF_A_PERIOD.sub("", text)
    return bare if bare != text and (is_year(bare) or kind(bare) == "date") else text


def usual_kind(cells: Iterable[str]) -> Kind:
    """The commonest kind. Blank cells, and placeholders such as a dash or a question mark, do not count."""
    given = [cell for cell in cells if any(map(str.isalnum, cell)) or len(cell.strip()) > 2]
    counts = Counter(map(kind, given))
    scaled = [cell for cell in given if _SCALED.fullmatch(cell)] if "text" in counts else []
    if len(set(scaled)) > min(10, len(given) / 2) or (0 < len(scaled) == counts["text"] and counts["number"] > 10):
        return "number"  # a few that repeat, such as 4K and 8K, are names
    del counts["blank"]
    return max(counts, key=lambda found: (counts[found], found != "text"), default="blank")


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).strip(PADDING)


def folded(name: str) -> str:
    """Equal for `Unique ID`, `unique_id`, `uniqueId` and `# unique_id`."""
    return re.sub(r"[\s_-]+|^#(?=.)", "", unicodedata.normalize("NFKC", name).casefold())


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
