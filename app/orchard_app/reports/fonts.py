"""Gives a PDF the fonts that its text needs, whatever script the blocks are named in."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path

import matplotlib
import noto_cjk_sans_jp_regular
from fpdf import FPDF
from matplotlib.ft2font import FT2Font

FAMILY = "text"


def add_fonts(pdf: FPDF, text: str) -> set[str]:
    """Add DejaVu Sans, and fonts for what it lacks. Returns the characters that none has."""
    dejavu = Path(matplotlib.get_data_path(), "fonts", "ttf")
    pdf.add_font(FAMILY, "", dejavu / "DejaVuSans.ttf")
    pdf.add_font(FAMILY, "B", dejavu / "DejaVuSans-Bold.ttf")
    characters = {character for character in set(text) if character.isprintable()}
    missing = _missing_from(dejavu / "DejaVuSans.ttf", characters)
    fallbacks: list[str] = []
    candidates = _further_fonts()
    while missing and (font := next(candidates, None)):
        if (still_missing := _missing_from(font, missing)) != missing:
            fallbacks.append(f"fallback{len(fallbacks)}")
            pdf.add_font(fallbacks[-1], "", font)
            missing = still_missing
    pdf.set_fallback_fonts(fallbacks, exact_match=False)
    pdf.set_text_shaping(
        any(map(_needs_shaping, characters - missing))
    )  # It is slow, so only then.
    return missing


def _further_fonts() -> Iterator[Path]:
    yield Path(str(noto_cjk_sans_jp_regular.FONT_PATH))  # It holds Chinese and Korean too.
    from matplotlib.font_manager import fontManager  # Scans the computer's fonts.

    for font in fontManager.ttflist:
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name:
            yield Path(font.fname)


def _missing_from(font: Path, characters: set[str]) -> set[str]:
    face = FT2Font(str(font))
    return {character for character in characters if not face.get_char_index(ord(character))}


def _needs_shaping(character: str) -> bool:
    right_to_left = unicodedata.bidirectional(character) in ("R", "AL")
    return right_to_left or unicodedata.category(character).startswith("M")
