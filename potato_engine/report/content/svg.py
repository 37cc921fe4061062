"""Marks for a plot of any width. Across, a place is a percentage, and down it is in pixels, so text never shrinks.

They use presentation attributes alone, which a strict content security policy allows.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape

from potato_engine.report.phrases import one_line

# Told apart with any colour vision, and legible on white and on black. Text takes the page's colour.
BLUE, ORANGE, GREY = "#2f81c2", "#c8651b", "#80868f"


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto places from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    step: float

    @classmethod
    def around(cls, low: float, high: float, start: float = 0, end: float = 100) -> "Axis":
        """The scale with round ends and about five ticks that holds the range."""
        rough = (max(high - low, abs(high) / 1000) or 1) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.999)
        first = math.floor(low / step + 1e-9)
        return cls(first * step, max(math.ceil(high / step - 1e-9), first + 1) * step, start, end, step)

    def __call__(self, value: float) -> float:
        return self.start + (value - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[float]:
        return [round(self.low + i * self.step, 12) for i in range(round((self.high - self.low) / self.step) + 1)]


def picture(height: float, description: str, marks: Iterable[str]) -> str:
    size = {"width": "100%", "height": height, "overflow": "visible", "font_size": 12}
    return _tag("svg", "".join(marks), **size, role="img", aria_label=one_line(description))


def sample(*marks: str) -> str:
    """Marks that are 6 pixels down, for a key."""
    return _tag("svg", "".join(marks), width=20, height=12, overflow="visible", aria_hidden="true")


def axis(scale: Axis, y: float, spell: Callable[[float], str]) -> list[str]:
    """The ticks across, with the outer ones kept inside the plot."""
    first, *inner, last = scale.ticks()
    anchors = [(first, "start"), *((tick, "middle") for tick in inner), (last, "end")]
    return [text(scale(tick), y, spell(tick), anchor) for tick, anchor in anchors]


def levels(scale: Axis, spell: Callable[[float], str]) -> list[str]:
    """The ticks down, each written on its rule."""
    rules = [rule(0, scale(tick), 100, scale(tick)) for tick in scale.ticks()]
    return rules + [text(0.5, scale(tick) - 4, spell(tick), opacity=0.75) for tick in scale.ticks()[1:]]


def text(x: float, y: float, words: str, anchor: str = "start", **more: object) -> str:
    return _tag("text", escape(one_line(words)), x=_across(x), y=y, text_anchor=anchor, fill="currentColor", **more)


def line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1.5, **more: object) -> str:
    return _tag("line", x1=_across(x1), y1=y1, x2=_across(x2), y2=y2, stroke=colour, stroke_width=width, **more)


def rule(x1: float, y1: float, x2: float, y2: float) -> str:
    return line(x1, y1, x2, y2, GREY, 1, stroke_opacity=0.25)


def dashes(x1: float, y1: float, x2: float, y2: float) -> str:
    return line(x1, y1, x2, y2, ORANGE, stroke_dasharray="6 4")


def shade(width: float, y: float, height: float, colour: str, opacity: float) -> str:
    return _tag("rect", x=0, y=y, width=_across(width), height=height, fill=colour, fill_opacity=opacity)


def dot(x: float, y: float, colour: str, note: str = "", *, filled: bool = True, radius: float = 3.5) -> str:
    title = _tag("title", escape(one_line(note))) if note else ""
    fill = colour if filled else "none"
    return _tag("circle", title, cx=_across(x), cy=y, r=radius, fill=fill, stroke=colour, stroke_width=1.5)


def diamond(x: float, y: float) -> str:
    shape = _tag("path", d="M0 -5l5 5l-5 5l-5 -5z", fill=ORANGE)
    return _tag("svg", shape, x=_across(x), y=y, width=1, height=1, overflow="visible")


def _across(x: float) -> str:
    return f"{x:.2f}%"


def _tag(name: str, content: str = "", /, **attributes: object) -> str:
    spelt = (
        f' {key.replace("_", "-")}="{round(value, 2) if isinstance(value, float) else escape(str(value))}"'
        for key, value in attributes.items()
    )
    return f"<{name}{''.join(spelt)}>{content}</{name}>"
