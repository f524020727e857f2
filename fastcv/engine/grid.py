"""The fits that are asked for, and the form in which their results come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastcv_kernels import Array

# One fit's results, under the keys of scikit-learn's `_fit_and_score`.
Record = dict[str, Any]


@dataclass(frozen=True)
class FitGrid:
    """One fit for each permutation, fold, candidate and training size, and what is wanted of it.

    Attributes
    ----------
    candidates : dicts for `set_params`, or None for the estimator as it is
    sizes : rising integers or None
        If given, each fold is fitted once for each size, on that many of its first training rows.
    is_permuted : bool
        Whether the labels are permuted. Otherwise only the observed ones are fitted.
    is_search : bool
        Whether real fits go candidate by candidate, as in a search, and not fold by fold.
    will_refit : bool
        Whether the search will then fit its winner on all rows.
    on_training : bool
        Whether to score the training rows too.
    methods
        The methods whose output on the test rows is wanted. This needs one candidate and one size.
    skips_lacking : bool
        Whether a method that the fitted estimator lacks is skipped, instead of being a failure.
    has_codes : bool
        Whether a problem with no scorer is fitted as `cross_val_predict` does, on recoded classes.
    new_rows
        More features, for which each real fit's output of the one method is wanted, in the column
        "new_outputs".
    lists_choices : bool
        Whether each fit's `Choice` is wanted, in the column "choice".
    samples_outputs : bool
        Whether each real fit's record has some of its "outputs", by which a checkpoint is checked.
    """

    candidates: Sequence[dict[str, Any] | None] = (None,)
    sizes: Sequence[int] | None = None
    is_permuted: bool = False
    is_search: bool = False
    will_refit: bool = False
    on_training: bool = False
    keeps_estimators: bool = False
    methods: Sequence[str] = ()
    skips_lacking: bool = False
    has_codes: bool = True
    new_rows: Any = None
    lists_choices: bool = False
    samples_outputs: bool = False
    error_score: Any = np.nan
    verbose: int = 0

    @property
    def reads_estimators(self) -> bool:
        """Whether more is wanted of a real fit than its scores."""
        wants = self.keeps_estimators, self.lists_choices, self.samples_outputs, self.methods
        return any(wants)

    @property
    def n_sizes(self) -> int:
        return 1 if self.sizes is None else len(self.sizes)

    def cut(self, pairs: Sequence[Any], first_fold: int = 0) -> "TaskPairs":
        """The index pairs of some consecutive folds, as tasks number them."""
        return TaskPairs(pairs, self.sizes or [None], first_fold)


@dataclass(frozen=True)
class TaskPairs(Sequence[Any]):
    """Index pairs by `Task.fold`: one for each training size of each fold from `first_fold` on."""

    pairs: Sequence[Any]
    sizes: Sequence[int | None]
    first_fold: int

    def __len__(self) -> int:
        return len(self.pairs) * len(self.sizes)

    def __getitem__(self, number: Any) -> Any:
        fold, step = divmod(number, len(self.sizes))
        train, test = self.pairs[fold - self.first_fold]
        return train if self.sizes[step] is None else train[: self.sizes[step]], test


class Task(NamedTuple):
    """One fit of the observed labels. Each training size of a fold counts as a fold of its own."""

    candidate: int
    fold: int


class RealFit(NamedTuple):
    """The result of one fit of the real estimator."""

    task: Task
    record: Record

    @property
    def size(self) -> int:
        return 1


class Response(NamedTuple):
    """Each method's output for the test rows of consecutive folds, or None where it failed."""

    first_fold: int
    rows: Array
    outputs: dict[str, Any]


@dataclass(frozen=True)
class Fits:
    """The results for the observed labels, by fold and then by candidate or training size.

    Attributes
    ----------
    columns : dict
        With an entry for each fit, under the keys that `cross_validate` gives them.
    errors : dict
        The traceback of each fit that failed, by its position.
    predictions : list of Response
        If a fold has several entries, the last one counts.
    """

    columns: dict[str, Any]
    errors: dict[int, str]
    predictions: list[Response]

    def __len__(self) -> int:
        return len(self.columns.get("fit_time", ()))
