"""Tables as LaTeX that compiles on its own and can be \\input, with any engine and any name in it."""

import re
import unicodedata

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
_SIGNS = {sign: f"\\{sign}" for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "[": "{[}",  # after a line's end, it would start an argument
    "*": "{*}",
    "`": r"\`{}",
    '"': "''",
    "±": r"$\pm$",
    "²": "$^2$",
    "µ": r"$\mu$",
    "†": r"$^\dagger$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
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
    escaped = "".join(map(_sign, unicodedata.normalize("NFC", " ".join(text.split()))))
    return re.sub(r"(?<![\w}-])-(?=\d)", "$-$", escaped).replace("--", "-{}-")


def _sign(sign: str) -> str:
    """One that pdflatex cannot set is written as its code point."""
    if sign in _SIGNS or (sign.isascii() and sign.isprintable()):
        return _SIGNS.get(sign, sign)
    letter, *marks = list(unicodedata.normalize("NFD", sign))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[U+{ord(sign):04X}]}}"
