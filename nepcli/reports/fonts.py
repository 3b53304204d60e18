"""Fonts that can draw a text, or a message that says which to install."""

import base64
import io
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import regex
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font, StyleFlags

from nepcli.errors import NepError, shorten

SHAPED = (
    "Devanagari", "Tamil", "Telugu", "Kannada", "Bengali", "Gujarati", "Gurmukhi", "Malayalam", "Oriya", "Sinhala",
)  # fmt: skip
_INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\n]")
_EAST_ASIAN = regex.compile(r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}]")


@dataclass(frozen=True)
class Font:
    family: str
    path: str


def _script(character: str) -> str:
    return unicodedata.name(character, "?").split()[0].title()


def _installed(script: str) -> list[str]:
    """The installed fonts, most suitable first. Matplotlib's own list is a cache, which lacks newly installed fonts."""

    def unlikeliness(path: str) -> tuple[object, ...]:
        name = Path(path).stem.lower()
        return script.lower() not in name, "notosans" not in name, "regular" not in name, len(name), path

    return sorted(font_manager.findSystemFonts(), key=unlikeliness)


def _can_shape(path: str) -> bool:
    """Some fonts, such as Unifont, have every letter but no conjuncts."""
    from fontTools.ttLib import TTFont, TTLibError  # type: ignore[import-untyped, unused-ignore]

    try:
        with TTFont(path, fontNumber=0, lazy=True) as font:
            return "GSUB" in font
    except TTLibError:
        return False


def _faces_with(character: str) -> Iterator[FT2Font]:
    script = _script(character)
    for path in _installed(script):
        try:
            face = FT2Font(path)
        except (OSError, RuntimeError):
            continue
        if not face.scalable or face.style_flags != StyleFlags.NORMAL or not face.get_char_index(ord(character)):
            continue
        # Last Resort draws a box for anything, and matplotlib cannot draw colour fonts.
        if not regex.search("Last ?Resort|Color", face.family_name) and (script not in SHAPED or _can_shape(path)):
            yield face


def _no_font(character: str, text: str) -> NepError:
    script = _script(character)
    if script in SHAPED:
        font, package = f"Noto Sans {script}", "fonts-noto-core"
    elif _EAST_ASIAN.match(character):
        font, package = "Noto Sans CJK", "fonts-noto-cjk"
    elif unicodedata.category(character) == "So":
        font, package = "Symbola", "fonts-symbola"
    else:
        font, package = "the Noto Sans font for its script", "fonts-noto-core"
    return NepError(
        f"no installed font can draw {character} (U+{ord(character):04X}) in {shorten(text)}. Install {font} "
        f"(on Debian or Ubuntu: sudo apt install {package}), or ask for a table, which needs no font."
    )


def covering(texts: Iterable[str]) -> list[Font]:
    """Matplotlib's own font, then one for each script that it lacks. Matplotlib knows them afterwards."""
    faces = [FT2Font(str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")))]
    examples = {character: text for text in texts for character in _INVISIBLE.sub("", text)}
    # The first font with a letter draws it, so those that shape must come before any catch-all.
    for character in sorted(examples, key=lambda character: _script(character) not in SHAPED):
        if not any(face.get_char_index(ord(character)) for face in faces):
            if not (found := next(_faces_with(character), None)):
                raise _no_font(character, examples[character])
            faces.append(found)
    fonts = [Font(face.family_name, str(face.fname)) for face in faces]
    for font in fonts:
        entry = font_manager.FontEntry(fname=font.path, name=font.family, size="scalable")
        font_manager.fontManager.ttflist.insert(0, entry)
    return fonts


def embedded(fonts: Iterable[Font], text: str) -> str:
    """CSS that carries the glyphs of `text`, so that it stays text and needs no font where it is read."""
    from fontTools import subset  # type: ignore[import-untyped, unused-ignore]

    rules: list[str] = []
    for font in fonts:
        options = subset.Options(hinting=False, font_number=0, flavor="woff", name_IDs=[0, 1, 2, 13, 14])
        with subset.load_font(font.path, options) as face:
            subsetter, packed = subset.Subsetter(options), io.BytesIO()
            # A shaper takes some letters apart, and puts a dotted circle under a stray vowel sign.
            subsetter.populate(text=text + unicodedata.normalize("NFD", text) + "\u200c\u200d\u25cc ")
            subsetter.subset(face)
            subset.save_font(face, packed, options)
        source = f"url(data:font/woff;base64,{base64.b64encode(packed.getvalue()).decode()})"
        family = regex.sub(r"[^\w .-]", "", font.family)
        beyond_latin = ";unicode-range:U+100-10FFFF" if rules else ""  # the first font has that
        rules.append(f"@font-face{{font-family:'{family}';src:{source}{beyond_latin}}}")
    return "".join(rules)
