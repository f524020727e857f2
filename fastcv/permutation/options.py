"""The arguments that `permutation_test` and `permutation_map` share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from os import PathLike
from typing import Any

from fastcv._compat import model_selection
from fastcv._compat.inputs import Interval, StrOptions, validated_like
from fastcv.data.columns import take_columns
from fastcv.permutation.schemes import SCHEMES

_LABELS = ["array-like", str, Integral, None]
_BY_ROW = "groups", "time", "blocks", "cv_groups", "confounds"


def validated(least_permutations: int, **rules: list[Any]) -> Callable[[Any], Any]:
    """Return a decorator that checks the shared arguments, and others by their `rules`."""
    return validated_like(
        model_selection.permutation_test_score,
        **dict.fromkeys(_BY_ROW, _LABELS) | {"confounds": [*_LABELS, dict]},
        y=["array-like", "sparse matrix", str, Integral],
        scoring=[str, callable, list, tuple, set, dict, None],
        permute=[StrOptions({"auto", *SCHEMES})],
        n_permutations=[Interval(Integral, least_permutations, 2**63 - 1, closed="both")],
        score_by=[StrOptions({"row", "group", "pooled"})],
        checkpoint=[str, PathLike, None],
        **rules,
    )


@dataclass(frozen=True)
class Options:
    """The arguments of `permutation_test` that say what is exchanged, and on what folds."""

    groups: Any
    time: Any
    blocks: Any
    cv_groups: Any
    confounds: Any
    cv: Any
    permute: str
    score_by: str
    n_permutations: int
    may_stop: bool = False

    def from_columns(self, X: Any, y: Any) -> tuple[Any, Any, "Options"]:
        """Return X, y and the options, with any columns that they name taken out of X."""
        X, values, _ = take_columns(X, {"y": y} | {name: getattr(self, name) for name in _BY_ROW})
        return X, values.pop("y"), replace(self, **values)

    @property
    def fold_groups(self) -> Any:
        """The groups that folds keep whole."""
        return self.groups if self.cv_groups is None else self.cv_groups
