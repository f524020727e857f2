"""Remember the checks that an estimator has passed, for code that makes many small calls.

Only what follows from parameters and from the form of the data is kept, and never a result.
"""

from collections.abc import Hashable
from typing import Any

_MOST_KEPT = 1024


class Passed:
    """What a check gave, by a key that holds all it depends on. The key None is never kept."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}

    def get(self, key: Hashable | None) -> Any:
        return self._kept.get(key)

    def put(self, key: Hashable | None, outcome: Any) -> None:
        if len(self._kept) >= _MOST_KEPT:
            self._kept.clear()
        if key is not None:
            self._kept[key] = outcome
