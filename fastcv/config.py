"""The settings, and the decision whether a job is worth loading the kernels for."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from typing import Any, Literal

from fastcv.naming import publish
from fastcv.routes import note_route
from fastcv_kernels.files import startup_seconds

__all__ = ["config_context", "get_config", "set_config"]

Accelerate = Literal["auto", "always", "never"]
Threads = int | Literal["auto"]
Progress = bool | Literal["auto"]

# Calling kernels that are loaded already repays from this many seconds of scikit-learn's time.
_REPAYS_CALLING = 0.002
# Any of these shows that the kernels for splitting and scoring have been compiled.
_ANY_KERNEL = (("indices", "tables", "folds", "shuffle", "gather"),)
# The time that this process has spent in scikit-learn, for want of each set of kernels.
_forgone: dict[Any, float] = defaultdict(float)

_process_settings: dict[str, Any] = {}
_context_settings: ContextVar[dict[str, Any] | None] = ContextVar("fastcv_settings", default=None)


def get_config() -> dict[str, Any]:
    """Return the settings in force, as a new dict. `set_config` describes them.

    Examples
    --------
    >>> import fastcv
    >>> sorted(fastcv.get_config())
    ['accelerate', 'progress', 'threads']
    """
    settings = {"threads": "auto", "progress": "auto", **_process_settings}
    settings |= _context_settings.get() or {}
    if "accelerate" not in settings:
        mode = os.environ.get("FASTCV_ACCELERATE", "").strip().lower() or "auto"
        _check_mode("FASTCV_ACCELERATE", mode)
        settings["accelerate"] = mode
    return settings


def set_config(
    *,
    accelerate: Accelerate | None = None,
    threads: Threads | None = None,
    progress: Progress | None = None,
) -> None:
    """Change settings for the whole process or, inside `config_context`, until that ends.

    A setting left as None keeps its value.

    Parameters
    ----------
    accelerate : {"auto", "always", "never"}, optional
        "auto" uses the kernels unless the job is too small to repay loading them, "always" uses
        them at any size, and "never" leaves all arithmetic to scikit-learn. The default is the
        environment variable ``FASTCV_ACCELERATE``, or else "auto".
    threads : int or "auto", optional
        How many threads run kernels. "auto", the default, is every core that
        ``OMP_NUM_THREADS`` and the container's limits allow.
    progress : bool or "auto", optional
        Whether long runs show a progress bar. "auto", the default, shows one in a terminal or
        a notebook.

    Examples
    --------
    >>> import fastcv
    >>> fastcv.set_config(threads="auto")
    """
    changes = _checked(accelerate, threads, progress)
    context = _context_settings.get()
    if context is None:
        _process_settings.update(changes)
    else:
        _context_settings.set(context | changes)


@contextmanager
def config_context(
    *,
    accelerate: Accelerate | None = None,
    threads: Threads | None = None,
    progress: Progress | None = None,
) -> Iterator[None]:
    """Change settings within a ``with`` block, for this thread and the workers that fastcv starts.

    The parameters are those of `set_config`.

    Examples
    --------
    >>> import fastcv
    >>> with fastcv.config_context(threads=1):
    ...     fastcv.get_config()["threads"]
    1
    """
    changes = _checked(accelerate, threads, progress)
    token = _context_settings.set((_context_settings.get() or {}) | changes)
    try:
        yield
    finally:
        _context_settings.reset(token)


def least_repaying(needs: Sequence[Sequence[str]] = _ANY_KERNEL) -> float:
    """The time in scikit-learn from which one job repays starting these kernels.

    Compiling serves later processes too, so a job may take a second and half as long again for it.
    """
    loading, compiling = startup_seconds(needs)
    return max(_REPAYS_CALLING, loading, (loading + compiling - 1) / 1.5)


def use_kernels(seconds: float, needs: Sequence[Sequence[str]] = _ANY_KERNEL) -> bool:
    """Whether to use kernels for a job that would take scikit-learn about `seconds`.

    Jobs that are too small one by one use them once, together, they would have repaid the start.
    """
    if is_worthwhile := _repays(seconds, needs):
        note_route("kernels")
    return is_worthwhile


def _repays(seconds: float, needs: Sequence[Sequence[str]]) -> bool:
    if (mode := get_config()["accelerate"]) != "auto":
        return bool(mode == "always")
    if seconds < _REPAYS_CALLING or seconds >= least_repaying(needs):
        return seconds >= _REPAYS_CALLING
    _forgone[needs] += seconds
    return _forgone[needs] >= sum(startup_seconds(needs))


def _checked(accelerate: object, threads: object, progress: object) -> dict[str, Any]:
    if accelerate is not None:
        _check_mode("accelerate", accelerate)
    is_count = threads is not True and isinstance(threads, Integral) and int(threads) >= 1
    if not (is_count or threads in (None, "auto")):
        raise ValueError(f"threads must be a positive integer or 'auto', got {threads!r}.")
    if progress not in (None, True, False, "auto"):
        raise ValueError(f"progress must be True, False or 'auto', got {progress!r}.")
    given = {"accelerate": accelerate, "threads": threads, "progress": progress}
    return {name: value for name, value in given.items() if value is not None}


def _check_mode(name: str, mode: object) -> None:
    if mode not in ("auto", "always", "never"):
        raise ValueError(f"{name} must be 'auto', 'always' or 'never', got {mode!r}.")


publish(globals())
