"""Have joblib's worker processes run each task with fastcv installed."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import fastcv
from fastcv import installing
from fastcv.installing import summary
from fastcv.patching import patch_method


def patch_backends(module: Any, undo: ExitStack) -> None:
    for owner in (module.LokyBackend, module.PoolManagerMixin):
        patch_method(owner, "submit", _submit, undo)


def _submit(original: Any, arguments: Any, keywords: Any) -> Any:
    backend, task, *rest = arguments
    task = partial(_run, task, fastcv.get_config(), summary.for_worker())
    return original(backend, task, *rest, **keywords)


def _run(task: Any, settings: dict[str, Any], place: summary.Place | None) -> Any:
    """A worker outlives the task, and perhaps `uninstall`, so it is left as it was found."""
    with ExitStack() as stack:
        if not installing.is_installed():
            installing.install()
            stack.callback(installing.uninstall)
        stack.enter_context(fastcv.config_context(**settings))
        stack.enter_context(summary.in_worker(place))
        return task()
