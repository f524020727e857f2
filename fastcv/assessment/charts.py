"""Small charts as SVG text, for the saved page. They take their colours from its style sheet."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastcv.rendering import plain
from fastcv_kernels import Array

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 360, 290, 62, 18, 12, 46
# The style sheet has this many colours.
N_COLOURS = 6


@dataclass(frozen=True)
class Series:
    """Points that are joined by a line or drawn as dots. With no name, they are a dashed guide."""

    x: Array
    y: Array
    name: str | None = None
    is_line: bool = True
    has_dots: bool = False


def chart(
    caption: str, x_label: str, y_label: str, series: Sequence[Series], x_names: Any = None
) -> str:
    """A figure with axes and a legend. `x_names` maps positions to the text of their ticks."""
    xs, ys = (np.concatenate([getattr(part, axis) for part in series]) for axis in "xy")
    is_shown = np.isfinite(xs) & np.isfinite(ys)
    if not is_shown.any():
        return ""
    across = _Axis.of(xs[is_shown], _LEFT, _WIDTH - _RIGHT)
    up = _Axis.of(ys[is_shown], _HEIGHT - _BOTTOM, _TOP)
    parts, named = [*_frame(across, up, x_label, y_label, x_names)], list[tuple[str, str]]()
    for part in series:
        kind = "guide" if part.name is None else f"c{len(named) % N_COLOURS}"
        named += [] if part.name is None else [(kind, part.name)]
        parts += _marks(part, kind, across, up)
    legend = "".join(
        f'<li><i class="{kind}"></i>{_text(name)}</li>' for kind, name in named if name
    )
    return (
        f"<figure><figcaption>{_text(caption)}</figcaption>"
        f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{_text(caption)}">'
        f'{"".join(parts)}</svg><ul class="legend">{legend}</ul></figure>'
    )


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float
    start: int
    end: int

    @classmethod
    def of(cls, values: Array, start: int, end: int) -> "_Axis":
        low, high = float(values.min()), float(values.max())
        margin = (high - low) / 25 if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1.0
        return cls(low - margin, high + margin, start, end)

    def place(self, values: Any) -> Any:
        return self.start + (values - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> dict[float, str]:
        """Three to six round values, with their text."""
        least = (self.high - self.low) / 6
        power = 10.0 ** np.floor(np.log10(least))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
        values = step * np.arange(np.ceil(self.low / step), np.floor(self.high / step) + 1)
        return {value: f"{value + 0.0:,.6g}" for value in values.tolist()}


def _frame(across: _Axis, up: _Axis, x_label: str, y_label: str, x_names: Any) -> Iterator[str]:
    for value, text in up.ticks().items():
        y = up.place(value)
        yield f'<path class="grid" d="M{across.start} {y:.1f}H{across.end}"/>'
        yield _label(text, f'x="{across.start - 6}" y="{y + 4:.1f}"', "end")
    for value, text in (x_names or across.ticks()).items():
        x = across.place(value)
        anchor = "end" if x + 3.3 * len(text) > _WIDTH else "middle"
        yield f'<path class="grid" d="M{x:.1f} {up.start}V{up.end}"/>'
        yield _label(text, f'x="{x + 12 * (anchor == "end"):.1f}" y="{up.start + 17}"', anchor)
    x, y = (across.start + across.end) / 2, (up.start + up.end) / 2
    yield _label(x_label, f'x="{x}" y="{_HEIGHT - 6}"', "middle")
    yield _label(y_label, f'transform="translate(12 {y}) rotate(-90)"', "middle")


def _label(text: str, position: str, anchor: str) -> str:
    return f'<text {position} text-anchor="{anchor}">{_text(text)}</text>'


def _marks(series: Series, kind: str, across: _Axis, up: _Axis) -> Iterator[str]:
    is_shown = np.isfinite(series.x) & np.isfinite(series.y)
    xs, ys = across.place(series.x[is_shown]), up.place(series.y[is_shown])
    points = [f"{x:.1f} {y:.1f}" for x, y in zip(xs, ys, strict=True)]
    if series.is_line:
        yield f'<polyline class="{kind}" points="{" ".join(points)}"/>'
    if series.has_dots or not series.is_line:
        size = "few" if len(points) <= 50 else "many"
        dots = "".join(f"M{point}h0" for point in points)
        yield f'<path class="{kind} {size}" d="{dots}"/>'


def _text(value: Any) -> str:
    return html.escape(plain(value))
