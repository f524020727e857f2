"""Draw a map as a time course or as an image."""

from typing import Any, NamedTuple

import numpy as np

from fastcv._compat.inputs import on_host
from fastcv.rendering import ACCENT, LITERAL, MAIN, MUTED, legend_above, plain
from fastcv_kernels import Array

_MOST_TICKS = 40


class Shown(NamedTuple):
    """One metric's scores, which of them are significant, and any positions along each axis."""

    kind: str
    metric: str
    scores: Array
    is_found: Array | None
    alpha: float
    positions: list[Array | None]

    @property
    def label(self) -> str:
        return f"corrected p \N{LESS-THAN OR EQUAL TO} {self.alpha:g}"

    def along(self, axis: int) -> Array:
        given = self.positions[axis]
        return np.arange(self.scores.shape[axis]) if given is None else given


def read_positions(times: Any, shape: tuple[int, ...]) -> list[Array | None]:
    if times is None:
        return [None] * len(shape)
    if (
        len(shape) > 1
        and isinstance(times, tuple)
        and len(times) == len(shape)
        and np.ndim(times[0])
    ):
        positions: list[Array | None] = [*map(on_host, times)]
        if [np.shape(axis) for axis in positions] == [(length,) for length in shape]:  # type: ignore[arg-type]
            return positions
        given: Any = [len(axis) for axis in times]
    else:
        given = (times := on_host(times)).shape
        if any(given == (length,) for length in shape):
            return [times if given == (length,) else None for length in shape]
    raise ValueError(f"times must have {' or '.join(f'{n:,}' for n in shape)} values, not {given}.")


def draw_course(ax: Any, shown: Shown, names: list[Any] | None, threshold: float) -> None:
    """`names` label the places, if they have any. `threshold` is the score to beat, or infinite."""
    places, scores, is_searchlight = shown.along(0), shown.scores, shown.kind == "searchlight"
    size = 6 if len(places) <= 5 * _MOST_TICKS else 2
    style = "o" if names else "." if is_searchlight else ".-"
    ax.plot(places, scores, style, color=MAIN, markersize=size, label="score")
    if shown.is_found is not None:
        found = places[shown.is_found], scores[shown.is_found]
        ax.plot(*found, "o", color=ACCENT, markersize=size, label=shown.label)
    if np.isfinite(threshold):
        ax.axhline(threshold, color=MUTED, linestyle="--", label="corrected threshold")
    if names:
        step = -(-len(places) // _MOST_TICKS)
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        ax.set_xticks(places[::step], list(map(plain, names[::step])), **slant, **LITERAL)
    else:
        unit = "Time point" if shown.positions[0] is None else "Time"
        ax.set_xlabel("Neighborhood" if is_searchlight else unit)
    ax.set_ylabel(shown.metric, **LITERAL)
    legend_above(ax)


def draw_image(ax: Any, shown: Shown) -> None:
    """The significant places are outlined."""
    others = tuple(range(2, shown.scores.ndim))
    rows, columns = map(_edges, (shown.along(0), shown.along(1)))
    mesh = ax.pcolormesh(columns, rows, shown.scores.max(axis=others), rasterized=True)
    best = f", the best along {len(others)} more {'axes' if len(others) > 1 else 'axis'}"
    ax.figure.colorbar(mesh, ax=ax).set_label(shown.metric + best * bool(others), **LITERAL)
    if shown.is_found is not None:
        is_found = np.pad(shown.is_found.any(axis=others), 1)
        i, j = np.nonzero(np.diff(is_found[:, 1:-1], axis=0))
        ax.hlines(rows[i], columns[j], columns[j + 1], color=ACCENT, label=shown.label)
        i, j = np.nonzero(np.diff(is_found[1:-1], axis=1))
        ax.vlines(columns[j], rows[i], rows[i + 1], color=ACCENT)
        legend_above(ax)
    labels = {
        "generalization": ("Training time", "Test time"),
        "searchlight": ("Neighborhood", "Axis 2 of Xs"),
    }.get(shown.kind, ("Axis 2 of Xs", "Axis 3 of Xs"))
    ax.set(ylabel=labels[0], xlabel=labels[1])


def _edges(centres: Array) -> Array:
    """The borders of the cells around some positions."""
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    middles = centres[:-1] + halves[: len(centres) - 1]
    return np.concatenate([centres[:1] - halves[0], middles, centres[-1:] + halves[-1]])
