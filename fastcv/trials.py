"""Run real code on trial, so that the user sees no trace of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastcv.muting import muted
from fastcv.streams import draws_undone


@contextmanager
def unseen(*, but: tuple[type[Warning], ...] = ()) -> Iterator[None]:
    """Hold back a trial's warnings, and undo its draws from the global generators."""
    with draws_undone(), muted(but=but):
        yield
