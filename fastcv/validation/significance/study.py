"""What a permutation test and a map share: the labellings, their folds and the real scores."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import check_scoring
from sklearn.utils import check_consistent_length, check_random_state

from fastcv import _sklearn
from fastcv.config import use_kernels
from fastcv.engine import Exchange, Job, Labellings, Observed, Terms, route_grouped
from fastcv.rowsets import aligned
from fastcv.splitters.dropin import is_seed
from fastcv.splitters.plans import FoldPlan, Splitting, plan_folds
from fastcv.splitters.resolve import check_grouped_cv
from fastcv.validation.describe import NO_FOLDS
from fastcv.validation.significance.schemes import SCHEMES, Layout

validated = _sklearn.validated_like(
    model_selection.permutation_test_score,
    y=["array-like", "sparse matrix"],
    scoring=[str, callable, list, tuple, set, dict, None],
    permute=[_sklearn.StrOptions({"auto", *SCHEMES})],
    blocks=["array-like", None],
    score_by=[_sklearn.StrOptions({"row", "group"})],
    stop_after=[_sklearn.Interval(Integral, 1, None, closed="left"), None],
    checkpoint=[str, PathLike, None],
)
# From `Study.of` to the user's frame, past the public function and its decorator.
_CALLER = 4
_LOPSIDED = (
    "least populated class",
    "leaves a test fold empty",
    "groups parameter is ignored",
    "No positive class found",
    "y_pred contains classes not in y_true",
    "A single label was found",
)


@dataclass(frozen=True)
class Options:
    """The arguments of that name."""

    groups: Any
    blocks: Any
    cv: Any
    permute: str
    score_by: str
    n_permutations: int


@dataclass(frozen=True)
class Study:
    """`total` labellings besides the real one: all that there are if `is_exact`."""

    job: Job
    splitting: Splitting
    plan: FoldPlan
    layout: Layout
    scheme: str
    exchange: Exchange
    total: int
    is_exact: bool

    @classmethod
    def of(cls, caller: str, given: Job, options: Options, n_tables: int = 1) -> "Study":
        """`given` holds the user's own `params` and `scoring`."""
        estimator, groups = given.estimator, options.groups
        if groups is None and _sklearn.routing_enabled():
            groups = given.fit_params.get("groups")
        X, y, groups = aligned(given.X, given.y, groups)
        check_consistent_length(X, options.blocks)
        if not _sklearn.num_samples(X):
            raise ValueError("X has no rows.")
        splitter = check_grouped_cv(options.cv, y, groups, classifier=is_classifier(estimator))
        is_unordered = isinstance(given.scorer, set)
        scorer = check_scoring(estimator, sorted(given.scorer) if is_unordered else given.scorer)
        callees = {"fit": estimator, "split": splitter, "score": scorer}
        routed = route_grouped(caller, given.fit_params, groups, **callees)
        job, most = Job(estimator, X, y, scorer, routed.fit, routed.score), options.n_permutations

        layout = Layout.of(y, groups, options.blocks, compiled=use_kernels(job.fit_seconds))
        scheme = layout.scheme(options.permute)
        count = (exchange := layout.exchange(scheme)).count(most)
        total = most if count is None else count - 1
        if not total:
            warnings.warn(
                f"No exchange of labels {SCHEMES[scheme]} changes y, so this p-value says nothing. "
                "Check `permute`, and that no block or group has a single value of y by design.",
                UserWarning,
                stacklevel=_CALLER,
            )
        sizes = exchange.groups.counts if exchange.groups else [0]
        terms = Terms(is_lenient=True, reuses_clone=False, keeps_counts=not np.ptp(sizes))
        job = replace(job, terms=terms)
        if options.score_by == "group":
            if routed.score:
                raise ValueError(
                    f'With score_by="group" the scorer takes no {", ".join(routed.score)}, which '
                    "has a value for each row."
                )
            job = replace(job, scored_groups=layout.uniform_groups('score_by="group"').codes())

        seconds = 5 * (total + 1) * n_tables * job.fit_seconds
        compiled = use_kernels(seconds, identical=False)
        splitting = Splitting(
            splitter, X, routed.split, compiled, terms.keeps_counts, terms.forgiven
        )
        exchange, plan = replace(exchange, compiled=compiled), plan_folds(splitting, y)
        return cls(job, splitting, plan, layout, scheme, exchange, total, count is not None)

    def labellings(self, seed: int) -> Labellings:
        begin = self.exchange.listed if self.is_exact else partial(self.exchange.drawn, seed)
        return Labellings(begin, self.plan, self.total)

    def observed(self, observe: Callable[[], Observed], where: str = "") -> Observed:
        """Score the real labels, or raise an error that says why they have no score."""
        folds, undefined = self.plan.observed, f"The real labels have no score{where}"
        if not folds.n_folds:
            raise ValueError(NO_FOLDS)
        if not (folds.test.sizes.all() and folds.training_sizes.all()):
            raise ValueError(
                f"{undefined}: one side of a split is empty. Use fewer folds, or "
                "BalancedGroupKFold."
            )
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Only one class|.* not well-defined with less")
                observed = observe()
        except self.job.terms.forgiven as error:
            if flaw := next(filter(None, map(self._flaw, range(folds.n_folds))), None):
                raise ValueError(f"{undefined}: {error}\n{flaw}") from error
            error.add_note(f"{undefined}.")
            raise
        for name, values in observed.columns.items():
            if len(values) != folds.n_folds or np.asarray(values).dtype.kind not in "biuf":
                raise ValueError(f"The scorer must give a number for each fold, not {values!r}.")
            for k in np.flatnonzero(~np.isfinite(values)).tolist():
                metric = "the metric" if name == "score" else repr(name)
                raise ValueError(
                    f"{undefined}: {metric} is undefined ({values[k]}) on fold {k}. "
                    + (self._flaw(k) or "Check the scorer, and the model's predictions.")
                )
        return observed

    def _flaw(self, k: int) -> str | None:
        """What about a fold may leave it without a score."""
        (train, test), codes = self.plan.observed.pair(k), self.layout.labels.codes()
        remedy = "Use fewer or stratified folds, or another metric."
        if is_classifier(self.job.estimator):
            for side, rows in (("training", train), ("test", test)):
                if len(np.unique(codes[rows])) == 1:
                    return f"The {side} rows of fold {k} hold only one class. {remedy}"
        groups = self.job.scored_groups
        if len(test if groups is None else np.unique(groups[test])) == 1:
            return f"Fold {k} tests only one {'row' if groups is None else 'group'}. {remedy}"
        return None


def seed_from(random_state: Any) -> int:
    """The permutations get a generator of their own, so that nothing else can move it."""
    if is_seed(random_state):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back the warnings that only say that a permuted labelling is lopsided."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UndefinedMetricWarning)
        for lopsided in _LOPSIDED:
            warnings.filterwarnings("ignore", f".*{lopsided}", UserWarning)
        yield
