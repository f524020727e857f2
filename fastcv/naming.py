"""Public classes and functions go by `fastcv.Name`, so that pickles open when a file moves."""

from typing import Any


def publish(namespace: dict[str, Any]) -> None:
    """Rename the objects that a module lists in its `__all__`."""
    for name in namespace["__all__"]:
        namespace[name].__module__ = "fastcv"
