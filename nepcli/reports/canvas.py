"""A figure laid out in inches from its top left corner. Plots get a fixed size for each row or cell,
and the picture grows around them, so that no count of runs or labels squeezes its text."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import regex
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from nepcli.errors import NepError
from nepcli.reports import fonts
from nepcli.reports.text import printable

INK, MUTED, RULE = "#1f2933", "#616e7c", "#e4e7eb"
BLUE, ORANGE, RED = "#2f6fb3", "#e8963a", "#c0392b"
PNG_DPI = 150
LINE = 0.18  # inches that a line of text takes

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.hinting": "none",  # so that a text is as wide in a browser as it was measured here
    "svg.fonttype": "none",
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.edgecolor": "#cbd2d9",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.formatter.useoffset": False,
    "grid.color": RULE,
    "text.color": INK,
    "legend.frameon": False,
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
    **{f"{axis}tick.minor.size": 0 for axis in "xy"},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply nep's style while drawing and saving. A user's matplotlibrc is ignored, since it could turn on TeX."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph .* missing", UserWarning)
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        try:
            yield
        except UserWarning as warning:  # `fonts.covering` should leave none; a failure is still better than a box
            raise NepError(f"{warning} Install a font that has it, such as those of fonts-noto-core.") from None


def _letters(text: str) -> list[str]:
    """Split a text into letters, so that no cut breaks a conjunct or separates a vowel sign from its consonant."""
    return [letter[:16] for letter in regex.findall(r"\X", text)]


def _room(letters: list[str]) -> float:
    return sum(1 if letter.isascii() else 1.7 for letter in letters)


def elided(text: str, width: int) -> str:
    """Shorten a text in the middle, since long names tend to differ at their ends."""
    letters = _letters(printable(text))
    if (room := _room(letters)) <= width:
        return "".join(letters)
    half = max(1, int(len(letters) * (width - 1) / room / 2))
    return "".join([*letters[:half], "…", *letters[-half:]])


def wrapped(text: str, width: int, most: int = 4) -> str:
    lines: list[list[str]] = [[]]
    for word in elided(text, width * (most - 1)).split(" "):
        letters = _letters(word)
        if lines[-1] and _room([*lines[-1], " ", *letters]) > width:
            lines.append([])
        for letter in [" "] * bool(lines[-1]) + letters:
            if _room(lines[-1]) >= width:
                lines.append([])
            lines[-1].append(letter)
    return "\n".join(map("".join, lines))


class Canvas:
    """A figure. Create it and save it inside a `with styled(...)` block."""

    def __init__(self, title: str, subtitle: str) -> None:
        self.title, self.subtitle = title, subtitle
        self.figure = Figure((1, 1))  # one inch square, so that its coordinates are inches
        self._measurer = FigureCanvasAgg(self.figure)

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        return self.figure.add_axes((left, -top - height, width, height))

    def write(self, left: float, top: float, text: str, **style: Any) -> None:
        self.figure.text(left, -top, text, **{"va": "center", **style})

    @property
    def texts(self) -> list[str]:
        return [self.title, self.subtitle, *(text.get_text() for text in self.figure.findobj(Text))]

    def _finish(self, headed: bool) -> tuple[Bbox, list[fonts.Font]]:
        used = fonts.covering(map(printable, "\n".join(self.texts).split("\n")))
        families = [font.family for font in used] + ["sans-serif"]
        for text in self.figure.findobj(Text):
            text.set_fontfamily(families)
        box = self.figure.get_tightbbox()
        if headed:
            width = max(60, int(box.width * 15))
            subtitle = wrapped(self.subtitle, width, 9)
            above = box.y1 + 0.14 + LINE * (subtitle.count("\n") + 1)
            heading = [
                self.figure.text(box.x0, above, subtitle, color=MUTED, va="top", family=families, linespacing=1.4),
                self.figure.text(box.x0, above + 0.1, self.title, size=13, family=families),
            ]
            inches = self.figure.dpi_scale_trans.inverted()
            box = Bbox.union([box, *(text.get_window_extent().transformed(inches) for text in heading)])
        return box.padded(0.18 if headed else 0.05), used

    def png(self) -> bytes:
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="png", dpi=PNG_DPI, bbox_inches=self._finish(True)[0])
        return buffer.getvalue()

    def _svg(self, box: Bbox) -> str:
        buffer = io.StringIO()
        # A fixed salt gives the same bytes each time, and ids that no other figure of a page has.
        with matplotlib.rc_context({"svg.hashsalt": self.title}):
            blank = dict.fromkeys(["Date", "Creator", "Format", "Type"])
            self.figure.savefig(buffer, format="svg", bbox_inches=box, metadata=blank)
        svg = buffer.getvalue()
        return re.sub(r'<g id="[^"]*"', "<g", re.sub(r">\n\s*<", "><", svg[svg.index("<svg") :]))

    def inline_svg(self) -> str:
        """SVG for an HTML page. The page itself provides the heading and the fonts."""
        return self._svg(self._finish(False)[0])

    def svg(self) -> bytes:
        box, used = self._finish(True)
        svg = self._svg(box)
        faces = fonts.embedded(used, "".join(self.texts))
        return svg.replace("</style>", f"{faces}</style>", 1).encode()
