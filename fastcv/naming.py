"""Public classes and functions go by `fastcv.Name`, so that pickles open when a file moves."""

from typing import Any

import fastcv


def publish(namespace: dict[str, Any]) -> None:
    """Rename the public ones among a module's names."""
    for name in namespace.keys() & fastcv.__all__:
        namespace[name].__module__ = fastcv.__name__
