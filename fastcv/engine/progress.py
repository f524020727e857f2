"""The progress bar, and what `verbose` prints."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from fastcv.config import get_config

_QUIET_SECONDS = 2.0


def say(verbose: int, message: str) -> None:
    """Print a line to standard error, if `verbose`."""
    if verbose and _can_write():
        print(f"[fastcv] {message}", file=sys.stderr)


@contextmanager
def progress_bar(total: int | None, unit: str) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each count of finished items.

    By default the bar appears once a run has proved long, and only where someone is watching.
    """
    setting = get_config()["progress"]
    wanted = setting and _can_write() and (setting != "auto" or _is_watched())
    due = time.monotonic() + (_QUIET_SECONDS if setting == "auto" else 0.0)
    bar, done, turn = None, 0, threading.Lock()
    with ExitStack() as stack:

        def advance(count: int) -> None:
            nonlocal bar, done
            with turn:
                done += count
                if bar is not None:
                    bar.update(count)
                elif wanted and time.monotonic() >= due:
                    # The text bar needs no widgets in a notebook, and most runs never import it.
                    from tqdm import tqdm

                    bar = tqdm(total=total, initial=done, unit=unit, leave=False)
                    stack.enter_context(bar)

        yield advance


def _can_write() -> bool:
    """Services and notebooks replace standard error, close it, or have none."""
    return sys.stderr is not None and not getattr(sys.stderr, "closed", False)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
