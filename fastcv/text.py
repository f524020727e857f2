"""Users' text, made safe to print."""

from typing import Any


def plain(value: Any) -> str:
    """One line, with any control character spelt out."""
    return "".join(own if own.isprintable() else ascii(own)[1:-1] for own in str(value))
