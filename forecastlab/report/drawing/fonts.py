"""Fonts for the user's own text in figures. matplotlib's has Latin, Greek, Cyrillic and a few more scripts."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

_OWN = "DejaVu Sans"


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
