"""A test set that counts how often it has been looked at."""

import hashlib
import json
import uuid
import warnings
from copy import deepcopy
from datetime import UTC, datetime
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fastcv._compat.inputs import num_samples, on_host
from fastcv._compat.scorers import with_classes
from fastcv.assessment.checks.findings import MOST_EXAMPLES
from fastcv.assessment.checks.run import holds_classes
from fastcv.assessment.dataset import Dataset, label_values, read_labels
from fastcv.assessment.measure import Measure, Score
from fastcv.assessment.reporter import require_one_label_a_group
from fastcv.data.folds import take_rows
from fastcv.data.labels import Labels
from fastcv.data.targets import sample_of
from fastcv.engine.row_hashes import hash_rows
from fastcv.engine.store import opened_store
from fastcv.metrics import ByGroup, Condition, is_several
from fastcv.rendering import plain
from fastcv.splitters import arguments, train_test_split
from fastcv.splitters.chronology import warn_of_text_order
from fastcv.splitters.durations import read_length
from fastcv.splitters.sizes import holdout_sizes
from fastcv.splitters.time_series import spans_in_time
from fastcv.splitters.timeline import Timeline
from fastcv_kernels import Array


class Holdout:
    """Set some rows aside for one final score, and count every use of them.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        The features.
    y, groups : array-like or column name
        The target and the group of each row. Columns given by name are left out of the features.
        Without `time`, no group is split between the training and the test rows.
    time : array-like or column name, optional
        The time of each row. The latest rows are then held out, as nearly `test_size` as whole
        times allow. A warning says if that leaves some groups on both sides.
    stratify : bool, default=False
        Whether to keep each class's share on both sides. It does not go with `time`.
    sample_weight : array-like or column name, optional
        Each row's weight in the score, for a holdout that goes with a weighted report.
    test_size : float, int or duration, default=0.2
        The share or the number of rows to set aside or, with `time`, a length such as "3M".
    random_state : int, RandomState or None, default=0
        The seed of the split.
    ledger : path, optional
        A file in which uses are counted across processes. Holdouts with the same test rows, in any
        order, share one count.

    Attributes
    ----------
    train : (X, y, groups)
        The training rows, in their original order. `groups` is None if no groups were given.
    train_time, train_weight
        Their times and their weights, or None.

    Examples
    --------
    >>> from fastcv import Holdout
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> holdout = Holdout(*load_diabetes(return_X_y=True))
    >>> X, y, _ = holdout.train
    >>> round(holdout.score(Ridge().fit(X, y)), 2), holdout.uses
    (0.34, 1)
    """

    train_time: Any = None
    train_weight: Array | None = None
    _test_weight: Array | None = None

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        groups: Any = None,
        time: Any = None,
        stratify: bool = False,
        sample_weight: Any = None,
        test_size: Any = 0.2,
        random_state: Any = 0,
        ledger: str | PathLike[str] | None = None,
    ) -> None:
        if y is None:
            raise ValueError("Holdout needs y.")
        data = Dataset.of(X, y, groups, time, sample_weight=sample_weight)
        stratify = arguments.flag("stratify", stratify, " The classes are those of y.")
        if stratify and time is not None:
            raise ValueError("stratify does not go with time, which alone decides the test rows.")
        if time is None:
            options = {"test_size": test_size, "random_state": random_state, "groups": data.groups}
            if stratify:
                classes = arguments.required_classes(data.y)
                options["stratify"] = label_values(data.y, classes)[classes.codes()]
            sides = [*map(np.sort, train_test_split(np.arange(data.n_rows), **options))]
        else:
            sides = _earlier_and_latest(data, test_size)
            self.train_time = sample_of(data.time, sides[0])
        if data.weights is not None:
            self.train_weight, self._test_weight = (data.weights[rows] for rows in sides)
        parts = data.X, data.y, data.groups
        self.train, self._test = (
            tuple(None if arg is None else sample_of(arg, rows) for arg in parts) for rows in sides
        )
        _warn_of_absent_classes(data.y, self.train[1], self._test[1])
        self._uses, self._ledger, self._key = 0, None, ""
        if ledger is not None:
            self._ledger, self._key = Path(ledger).expanduser().absolute(), _key(*self._test[:2])
            self._uses = self.uses  # Refuses a bad file now, and not after the model is trained.

    @property
    def uses(self) -> int:
        """How often these test rows have been scored."""
        if self._ledger is None:
            return self._uses
        with opened_store(self._ledger, "ledger") as store:
            return len(store.written(self._key))

    def score(self, fitted_model: Any, scoring: Any = None, *, score_by: str = "row") -> Any:
        """Score a fitted model on the test rows. Any use but the first warns.

        `scoring` and `score_by` are as in `cv_report`. Several metrics give a dict of scores, and
        count as one use.
        """
        if score_by not in ("row", "group"):
            raise ValueError(f'score_by must be "row" or "group", got {score_by!r}.')
        model, (X, y, groups) = fitted_model, self._test
        measures = Measure.all_of(model, scoring)
        weights = self._test_weight
        if score_by == "group":
            if weights is not None:
                raise ValueError('A weighted holdout cannot be scored with score_by="group".')
            require_one_label_a_group(data := Dataset(X, y, groups, None, None))
            assert data.group_codes is not None
            model = ByGroup(model, data.group_codes)
            y = take_rows(y, model.firsts)
        scores = {
            m.name: Score.of(_score(m, model, X, y, weights), m, score_by, weights is not None)
            for m in measures
        }
        if (count := self._count()) > 1:
            warnings.warn(
                f"This holdout has now been used {count:,} times. Whatever is chosen by its score "
                "makes that score too good: choose by cross-validation on `train`.",
                stacklevel=2,
            )
        return scores if is_several(scoring) else scores[measures[0].name]

    def __repr__(self) -> str:
        sizes = (num_samples(side[1]) for side in (self.train, self._test))
        return "Holdout({:,} training rows, {:,} test rows, uses={})".format(*sizes, self.uses)

    def _count(self) -> int:
        """Record a use, and return its number."""
        if self._ledger is None:
            self._uses += 1
            return self._uses
        key = f"{self._key}{uuid.uuid4().hex}"
        time = datetime.now(UTC).isoformat(timespec="seconds")
        with opened_store(self._ledger, "ledger") as store:
            store.put({key: json.dumps({"time": time}).encode()})
            store.flush()
            return store.written(self._key).index(key) + 1


def _earlier_and_latest(data: Dataset, test_size: Any) -> list[Array]:
    times = read_labels(data.time, "time", ordered=True)
    warn_of_text_order(data.time, times, "time", stacklevel=4)
    if times.n_labels < 2:
        raise ValueError("All rows have the same time, so none of them is the latest.")
    is_late = times.codes() >= _first_held_out(data, times, test_size)
    groups = data.group_codes
    if groups is not None and (count := len(np.intersect1d(groups[is_late], groups[~is_late]))):
        warnings.warn(
            f"{count:,} of the groups have rows on both sides of the holdout, so its score is for "
            "later rows of known groups, and not for new groups.",
            stacklevel=3,
        )
    return [np.flatnonzero(~is_late), np.flatnonzero(is_late)]


def _first_held_out(data: Dataset, times: Labels, test_size: Any) -> int:
    """The rank of the earliest time that is tested."""
    if isinstance(test_size, Real) and not isinstance(test_size, np.timedelta64):
        n_train, _ = holdout_sizes(data.n_rows, test_size, None, float(test_size))
        return 1 + int(np.abs(times.counts.cumsum()[:-1] - n_train).argmin())
    sizes = {"test_size": read_length("test_size", test_size, 1), "gap": 0}
    if not (spans := spans_in_time(Timeline.of(data.time, times), 1, sizes)):
        raise ValueError(f"test_size={test_size!r} leaves no earlier rows to train on.")
    return spans[0][1][0]


def _score(measure: Measure, model: Any, X: Any, y: Any, weights: Array | None) -> Any:
    """Score the model. Warn and return NaN if the metric is meaningless on these rows."""
    if (condition := Condition.of(measure.scorer, None, y)) and not condition.holds_for():
        warnings.warn(
            f"{plain(measure.name)} is undefined, since the holdout's rows {condition.flaw}.",
            UndefinedMetricWarning,
            stacklevel=4,
        )
        return np.nan
    classes = getattr(model, "classes_", None)
    scorer = with_classes(measure.scorer, classes if np.ndim(y) == 1 else None)
    weighted = {} if weights is None else {"sample_weight": weights}
    return scorer(model, deepcopy(X), y, **weighted)  # A model may write to its input.


def _warn_of_absent_classes(y: Any, y_train: Any, y_test: Any) -> None:
    if not holds_classes(y):
        return
    trained, tested = (np.unique(on_host(side)) for side in (y_train, y_test))
    absences = {"test": np.setdiff1d(trained, tested), "training": np.setdiff1d(tested, trained)}
    for side, absent in absences.items():
        if len(absent):
            warnings.warn(
                f"The holdout's {side} rows have no member of the class "
                f"{' or '.join(map(repr, absent[:MOST_EXAMPLES].tolist()))}, so its score says "
                "nothing of that class. Use a larger test_size, or more rows of it.",
                stacklevel=3,
            )


def _key(X: Any, y: Any) -> str:
    hashes = np.column_stack([hash_rows(X), hash_rows(y)])
    in_order = hashes[np.lexsort(hashes.T)].astype("<u8")
    return f"uses/{hashlib.sha256(in_order.tobytes()).hexdigest()}/"
