"""Tell whoever is listening which route a call has taken."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Notes = list[tuple[str, str]]
_notes: ContextVar[Notes | None] = ContextVar("fastcv_routes", default=None)


def note_route(route: str, reason: str = "") -> None:
    """Note that some work has gone to a "solver", to a splitter's "kernels", or to a "refit"."""
    if (notes := _notes.get()) is not None:
        notes.append((route, reason))


@contextmanager
def listening(notes: Notes) -> Iterator[None]:
    """Add the block's routes, with their reasons, to `notes`."""
    token = _notes.set(notes)
    try:
        yield
    finally:
        _notes.reset(token)
