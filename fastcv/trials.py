"""Run real code on trial, so that the user sees no trace of it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from fastcv.muting import muted
from fastcv.streams import draws_undone


@contextmanager
def unseen(*, but: tuple[type[Warning], ...] = (), may_draw: bool = True) -> Iterator[None]:
    """Hold back a trial's warnings and, if it `may_draw` from the global generators, undo that.

    Undoing takes back other threads' draws too, so it is left out where the trial makes none.
    """
    with draws_undone() if may_draw else nullcontext(), muted(but=but):
        yield
