"""Tables as LaTeX that compiles on its own and can be \\input, with any engine and any name in it."""

import re
import unicodedata

from pylatexenc.latexencode import get_builtin_conversion_rules, unicode_to_latex

from forecastlab.report.formats.sheets import TEXT_COLUMNS, Best, ShownTable, headings_of

_START = r"""% Compile this file, or \input it inside a table. It uses booktabs and graphicx where they are loaded.
\expandafter\ifx\csname @nodocument\endcsname\relax
  \def\forecastlabend{}
\else
  \documentclass{article}
  \usepackage{booktabs,graphicx}
  \pagestyle{empty}\addtolength{\textwidth}{5cm}\addtolength{\oddsidemargin}{-2.5cm}
  \def\forecastlabend{\csname end\endcsname{document}}
  \csname begin\endcsname{document}
\fi
\providecommand{\toprule}{\hline}\providecommand{\midrule}{\hline}\providecommand{\bottomrule}{\hline}
\providecommand{\resizebox}[3]{#3}
"""
# Half of pylatexenc's macros need a package or another font encoding, which a paper may not load. These need neither.
_PORTABLE = re.compile(r"(?![«»\xb8ÐðÞþĄąĐđĘęĮįŉŊŋŲų])[ -~\xa1-\u017e\u2013\u2014\u2018\u2019\u201c\u201d†…€\u2212]")
_ACCENTED_LETTER = re.compile(r"[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")
_ACCENTS = get_builtin_conversion_rules("unicode-xml")[0].rule
# pylatexenc leaves these alone. After a line's end [ and * would be arguments, and | and ` are set as other signs.
_UNSAFE_IN_A_TABLE = {"[": "{[}", "*": "{*}", "|": "$|$", "`": r"\`{}"}
_ROWS_A_PAGE = 36


def latex(tables: list[ShownTable]) -> str:
    """Each table is shrunk to the line's width if it is wider, and has its note below it."""
    return _START + "\n\\bigskip\n".join(map(_table, tables)) + "\\forecastlabend\n"


def _table(table: ShownTable) -> str:
    headings, blocks = headings_of(table.rows), []
    sides = "".join("l" if heading in TEXT_COLUMNS else "r" for heading in headings)
    for first in range(0, len(table.rows), _ROWS_A_PAGE):
        rows = table.rows[first : first + _ROWS_A_PAGE]
        lines = [
            r"\noindent\begin{minipage}{\linewidth}\centering",
            rf"\sbox0{{\begin{{tabular}}{{{sides}}}",
            r"\toprule",
            _line(headings),
            r"\midrule",
            *(_line([row.get(heading, "") for heading in headings]) for row in rows),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
            rf"\par\smallskip\footnotesize\raggedright {_text(table.note)}",
            "\\end{minipage}\n",
        ]
        blocks.append("\n".join(lines))
    return "\n\\bigskip\n".join(blocks)


def _line(cells: list[str]) -> str:
    return (
        " & ".join(rf"\textbf{{{_text(cell)}}}" if isinstance(cell, Best) else _text(cell) for cell in cells) + r" \\"
    )


def _text(text: str) -> str:
    text = unicodedata.normalize("NFC", " ".join(text.split()))
    with_minus_signs = re.sub(r"(?<![\w-])-(?=\d)", "\N{MINUS SIGN}", text)
    return "".join(map(_sign, with_minus_signs)).replace("--", "-{}-")


def _sign(sign: str) -> str:
    """One that pdflatex cannot set is written as its code point."""
    decomposed = unicodedata.normalize("NFD", sign)
    if _ACCENTED_LETTER.fullmatch(decomposed):  # pylatexenc knows the accents, but not every letter with one
        letter, accent = list(decomposed)
        return f"{_ACCENTS[ord(accent)]}{{{letter}}}"
    if _PORTABLE.fullmatch(sign):
        return _UNSAFE_IN_A_TABLE.get(sign) or unicode_to_latex(sign)
    return f"{{[U+{ord(sign):04X}]}}"
