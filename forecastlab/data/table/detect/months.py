"""The names of months and quarters, in English and the languages of most European and American statistics offices."""

import re
import unicodedata

# Each line holds a month's English abbreviation, and then its other names without accents.
_NAMES = (
    "jan january januar janner jaen janvier janv enero ene gennaio gen janeiro januari styczen tammikuu",
    "feb february februar fevrier fevr fev febrero febbraio fevereiro februari luty helmikuu",
    "mar march marz maerz mrz mars marzo marco maart mrt marts marzec maaliskuu",
    "apr april avril avr abril abr aprile kwiecien huhtikuu",
    "may mai mayo maggio mag maio mei maj toukokuu",
    "jun june juni juin junio giugno giu junho czerwiec kesakuu",
    "jul july juli juillet juil julio luglio lug julho lipiec heinakuu",
    "aug august aout agosto ago augustus augusti sierpien elokuu",
    "sep september sept septembre septiembre setiembre settembre set setembro wrzesien syyskuu",
    "oct october oktober okt octobre octubre ottobre ott outubro out pazdziernik lokakuu",
    "nov november novembre noviembre novembro listopad marraskuu",
    "dec december dezember dez decembre diciembre dic dicembre dezembro desember des grudzien joulukuu",
)
_NUMBERS = {name: month for month, names in enumerate(_NAMES, 1) for name in names.split()}
_QUARTER_WORD = "(?:quarter|quartal|trimestre|kwartaal|kvartal)"
_QUARTER = re.compile(rf"(?:q|qtr|{_QUARTER_WORD}) ?([1-4])|([1-4])\S{{0,2}} ?(?:q|{_QUARTER_WORD})")
_QUARTER_IN_A_LABEL = re.compile(rf"(?<!\d)([1-4])\D{{0,2}} ?{_QUARTER_WORD}(?: de)?|(?<=^\d{{4}})[- ]?t([1-4])$")
# `Set 10` is more likely a product than a month, so a year of two digits needs a hyphen or a slash.
_MONTH_AND_YEAR = re.compile(r"(?:(?<=\d) de )?([^\W\d_]{3,})\.?(?: del?(?= ))?(?=[-/ ]*\d{4}|[-/]\d\d)")
_YEAR_AND_MONTH = re.compile(r"(?<=^\d{4}[-/ ])([^\W\d_]{3,})\.?$")


def month_number(text: str) -> int | None:
    """Of a month's name, whole or short."""
    letters = unicodedata.normalize("NFKD", text.lower().removesuffix("."))
    return _NUMBERS.get("".join(letter for letter in letters if not unicodedata.combining(letter)))


def quarter_number(text: str) -> int | None:
    """Such as `Q1`, `Quarter 1`, `1st quarter` or `1. Quartal`."""
    found = _QUARTER.fullmatch(text.lower())
    return int(found[1] or found[2]) if found else None


def in_english(date: str) -> str:
    """Such as `3mar 2024` for `3 de marzo de 2024`, or `2024q1` for `2024t1`. It takes and gives lower case."""

    def english(found: re.Match[str]) -> str:
        month = month_number(found[1])
        return _NAMES[month - 1][:3] if month else found[0]

    date = _QUARTER_IN_A_LABEL.sub(r"q\1\2", date)
    return _YEAR_AND_MONTH.sub(english, _MONTH_AND_YEAR.sub(english, date))
