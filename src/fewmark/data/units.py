"""Units of length, however they are spelt."""

import math
import re
import unicodedata

PIXELS = "px"

_MILLIMETRES = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3, "in": 25.4}
_PREFIXES = {"nano": "n", "micro": "u", "milli": "m", "centi": "c", "": ""}
_SPELLINGS = {
    **{f"{prefix}{word}": f"{letter}m" for prefix, letter in _PREFIXES.items() for word in ("metre", "meter")},
    **dict.fromkeys(("\N{GREEK SMALL LETTER MU}m", "\N{GREEK SMALL LETTER MU}", "micron"), "um"),
    **dict.fromkeys(("inch", "inche"), "in"),
    **dict.fromkeys(("pixel", "pix"), PIXELS),
}
PER, _PIXEL = r"(?:\s*/\s*|[\s_]per[\s_])", r"(?:px|pix|pixels?)"
_PER_PIXEL, _PIXELS_PER = re.compile(f"{PER}{_PIXEL}$"), re.compile(f"{_PIXEL}{PER}(.+)")


def unit_symbol(unit: str | None) -> str | None:
    """ "um" for "µm" or "Microns", and likewise nm, mm, cm, m, in and px. Any other unit comes back in lower case."""
    text = _PER_PIXEL.sub("", unicodedata.normalize("NFKC", unit or "").strip(". ").casefold())
    return _SPELLINGS.get(text.removesuffix("s"), text) or None


def inverse_unit(unit: str | None) -> str | None:
    """ "mm" for "px/mm" or "Pixels per millimetre"; None unless it counts the pixels in a known length."""
    match = _PIXELS_PER.fullmatch(unit_symbol(unit) or "")
    return unit_symbol(match[1]) if match and millimetres(match[1]) > 0 else None


def millimetres(unit: str | None) -> float:
    """The length of one `unit`; NaN for pixels and unknown units."""
    return _MILLIMETRES.get(unit_symbol(unit) or "", math.nan)
