"""Fonts for the user's own text in figures. matplotlib's has Latin, Greek, Cyrillic and a few more scripts."""

import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from forecastlab.kernels.launching.patching import patched

_OWN = "DejaVu Sans"
_NOT_EMBEDDED = ("GDEF", "GPOS", "GSUB", "MATH", "kern", "post")  # a font's tables of layout rules and glyph names


class FontChoice(NamedTuple):
    families: tuple[str, ...] = (_OWN,)  # each serves the characters that those before it lack
    lacking: frozenset[str] = frozenset()  # in every font of this machine


def choose_fonts(texts: Iterable[str]) -> FontChoice:
    signs = {sign for text in texts if not text.isascii() for sign in text if not sign.isspace()}
    return _choose(frozenset(sign for sign in signs if unicodedata.category(sign) != "Cf"))


@lru_cache(maxsize=4)
def _choose(signs: frozenset[str]) -> FontChoice:
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

    def lacking_in(family: str) -> frozenset[str]:
        try:
            font = get_font(findfont(FontProperties(family=[family]), fallback_to_default=False))
        except (OSError, RuntimeError, ValueError):  # it was removed, or holds only bitmaps
            return signs
        return frozenset(sign for sign in signs if not (font.scalable and font.get_char_index(ord(sign))))

    families, signs = [_OWN], lacking_in(_OWN)
    # The last of resort draws a box for every character.
    installed = {entry.name for entry in fontManager.ttflist if "lastresort" not in entry.name.lower().replace(" ", "")}
    for family in sorted(installed, key=lambda name: ("Sans" not in name, "Mono" in name, name)):
        if signs and (left := lacking_in(family)) != signs:
            families.append(family)
            signs = left
    return FontChoice(tuple(families), signs)


@contextmanager
def embedding_outlines_only() -> Iterator[None]:
    """A PDF places each glyph itself, by its number. Reading the rest of the font would take most of its time."""
    from fontTools import subset

    load_whole = subset.load_font

    def load_font(*arguments: Any, **options: Any) -> Any:
        font = load_whole(*arguments, **options)
        if "glyf" in font:  # TrueType
            for table in filter(font.has_key, _NOT_EMBEDDED):
                del font[table]
            font.setGlyphOrder([".notdef", *(f"glyph{number}" for number in range(1, font["maxp"].numGlyphs))])
        return font

    with patched(subset, load_font=load_font):
        yield
