"""fastcv's versions of the public names of `sklearn.model_selection`, under that module's name."""

from typing import TYPE_CHECKING, Any

import fastcv
from fastcv import _compat

if TYPE_CHECKING:
    from fastcv import *  # noqa: F403
else:
    __all__ = [name for name in fastcv.__all__ if name in _compat.model_selection.__all__]


def __getattr__(name: str) -> Any:
    if name not in _compat.model_selection.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(fastcv, name)


def __dir__() -> list[str]:
    return sorted(_compat.model_selection.__all__)
