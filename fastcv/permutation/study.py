"""What a permutation test and a map share: the permutations, folds and observed scores."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length, check_random_state

from fastcv._compat import model_selection
from fastcv._compat.inputs import Interval, StrOptions, num_samples, routing_enabled, validated_like
from fastcv.config import use_kernels
from fastcv.data.folds import Folds, aligned
from fastcv.engine.costs import repays_kernels
from fastcv.engine.metadata import route_grouped
from fastcv.engine.permutations import PermutationBatches
from fastcv.engine.problem import ErrorPolicy, Problem
from fastcv.engine.refit_permutations import Observed
from fastcv.inner_folds import InnerFolds, Structure, follow_study, labels_for
from fastcv.metrics import check_scoring
from fastcv.muting import ignoring, ignoring_undefined_metrics, unseen
from fastcv.permutation.cautions import exchange_cautions, time_cautions, weight_cautions
from fastcv.permutation.exchanges import Exchange
from fastcv.permutation.schemes import SCHEMES, Layout, has_one_size
from fastcv.permutation.unscorable import LabelledFolds
from fastcv.rng import is_seed
from fastcv.splitters.plans import FoldPlan, Splitting, plan_folds
from fastcv.splitters.resolve import check_grouped_cv
from fastcv.validation.describe import require_few_enough

validated = validated_like(
    model_selection.permutation_test_score,
    y=["array-like", "sparse matrix"],
    scoring=[str, callable, list, tuple, set, dict, None],
    permute=[StrOptions({"auto", *SCHEMES})],
    n_permutations=[Interval(Integral, 1, 2**63 - 1, closed="both")],
    time=["array-like", None],
    blocks=["array-like", None],
    score_by=[StrOptions({"row", "group"})],
    stop_after=[Interval(Integral, 1, None, closed="left"), None],
    checkpoint=[str, PathLike, None],
)
# From `Study.warn` to the user's frame, past the public function and its decorator.
_CALLER = 4
_POLICY = ErrorPolicy(is_lenient=True, reuses_clone=False, keeps_index=True)
# An exact test cannot stop early, so with `stop_after` it lists at most this many permutations.
_MOST_LISTED_IF_STOPPING = 10_000
_NO_SCORE = "The real labels have no score"
_IMBALANCE_WARNINGS = (
    "least populated class",
    "leaves a test fold empty",
    "groups parameter is ignored",
    "No positive class found",
    "y_pred contains classes not in y_true",
    "A single label was found",
)


@dataclass(frozen=True)
class Options:
    """The arguments of `permutation_test` that say what is exchanged, and on what folds."""

    groups: Any
    time: Any
    blocks: Any
    cv: Any
    permute: str
    score_by: str
    n_permutations: int
    may_stop: bool = False


@dataclass(frozen=True)
class Study:
    """A test of `total` permutations besides the observed labels: all of them if `is_exact`.

    Attributes
    ----------
    cautions
        What the result must say besides its numbers.
    is_by_size
        Whether whole groups exchange labels only with groups of like size.
    """

    problem: Problem
    options: Options
    splitting: Splitting
    plan: FoldPlan
    layout: Layout
    exchange: Exchange
    total: int
    is_exact: bool
    cautions: tuple[str, ...] = ()
    is_by_size: bool = True

    @classmethod
    def of(cls, caller: str, given: Problem, options: Options, n_tables: int = 1) -> "Study":
        """Check the arguments and set up a test. `given` has the raw `params` and `scoring`."""
        estimator, groups = given.estimator, options.groups
        if groups is None and routing_enabled():
            groups = given.fit_params.get("groups")
        X, y, groups, time = aligned(given.X, given.y, groups, options.time)
        check_consistent_length(X, options.blocks)
        if not num_samples(X):
            raise ValueError("X has no rows.")
        options = replace(options, groups=groups, time=time)
        layout = Layout.of(y, groups, options.blocks, compiled=use_kernels(given.fit_seconds))
        splitter = check_grouped_cv(options.cv, y, groups, classifier=is_classifier(estimator))
        is_unordered = isinstance(given.scorer, set)
        scorer = check_scoring(estimator, sorted(given.scorer) if is_unordered else given.scorer)
        callees = {"fit": estimator, "split": splitter, "score": scorer}
        routed = route_grouped(caller, given.fit_params, groups, **callees)
        problem = Problem(estimator, X, y, scorer, routed.fit, routed.score, policy=_POLICY)
        if options.score_by == "group":
            if routed.score:
                raise ValueError(
                    f'With score_by="group" the scorer takes no {", ".join(routed.score)}, which '
                    "has a value for each row."
                )
            scored_groups = layout.uniform_groups('score_by="group"')
            problem = replace(problem, scored_groups=scored_groups.codes())
        split_params = routed.split
        if time is not None and labels_for(splitter, groups, time) is time:
            split_params = split_params | {"groups": time}

        exchange = layout.exchange(layout.scheme(options.permute))
        most_listed = _MOST_LISTED_IF_STOPPING if options.may_stop else options.n_permutations
        count = exchange.count(min(options.n_permutations, most_listed))
        n_permutations = count or options.n_permutations + 1
        compiled = repays_kernels(problem, 5 * n_permutations * n_tables)
        splitting = Splitting(splitter, X, split_params, compiled, forgiven=_POLICY.forgiven)
        study = cls._exchanging(problem, options, splitting, layout, exchange, count)
        study.real.require_meaning(_NO_SCORE)
        cautions = exchange_cautions(problem, layout, exchange, options.permute, groups)
        cautions += weight_cautions(problem, layout.labels)
        return replace(study, cautions=tuple(cautions))._with_inner_folds()

    @classmethod
    def _exchanging(
        cls,
        problem: Problem,
        options: Options,
        splitting: Splitting,
        layout: Layout,
        exchange: Exchange,
        count: int | None,
    ) -> "Study":
        """Plan the folds. `count` is the number of distinct permutations, or None to draw them."""
        total = options.n_permutations if count is None else count - 1
        if not options.may_stop:
            require_few_enough(total)
        groups = exchange.groups
        keeps_counts = not groups or has_one_size(groups.counts, exchange.segments)
        problem = replace(problem, policy=replace(problem.policy, keeps_counts=keeps_counts))
        splitting = replace(splitting, keeps_counts=keeps_counts)
        exchange = replace(exchange, compiled=splitting.compiled)
        plan = plan_folds(splitting, problem.y)
        return cls(problem, options, splitting, plan, layout, exchange, total, count is not None)

    def _with_inner_folds(self) -> "Study":
        """Make each `cv` inside the estimator follow the groups and times, or add a caution."""
        groups, time = self.options.groups, self.options.time
        estimator, folds = self.problem.estimator, self.plan.observed

        def attempt(inner_folds: InnerFolds | None) -> None:
            if inner_folds:
                with unseen():
                    Observed.of_pairs(replace(self.problem, inner_folds=inner_folds), folds.pairs())

        structure = Structure.of_study(groups, time, self.splitting.cv, folds.pairs())
        _, inner_folds = follow_study(estimator, structure, attempt)
        needed = inner_folds.if_needed_by(estimator) if structure.is_study else None
        cautions = *self.cautions, *map(str, inner_folds.unfollowed.values())
        cautions += tuple(time_cautions(structure, self.exchange, folds))
        return replace(self, problem=replace(self.problem, inner_folds=needed), cautions=cautions)

    def as_first_released(self) -> "Study":
        """Return the study as the first release ran it, with a caution for each difference.

        A checkpoint of that release, which has no `settings`, must resume in the same way.
        """
        options, layout = self.options, self.layout
        estimator, groups = self.problem.estimator, options.groups
        exchange = layout.exchange(self.scheme, by_size=False)
        count = exchange.count(options.n_permutations)
        inner_folds = InnerFolds.for_groups(groups, estimator)
        problem = replace(self.problem, inner_folds=inner_folds)
        study = self._exchanging(problem, options, self.splitting, layout, exchange, count)
        cautions = [*weight_cautions(problem, layout.labels)]
        if not study.problem.policy.keeps_counts:
            cautions.append(
                "This checkpoint comes from an earlier fastcv, which exchanged labels between "
                "groups of unequal size, and it resumes in that way. The p-value is not valid, "
                "and may be far too small, if a group's size goes with its label. Start a new "
                "checkpoint."
            )
        else:
            cautions += exchange_cautions(problem, layout, exchange, options.permute, groups)
        if self.problem.inner_folds and self.problem.inner_folds.changes_folds_of(estimator):
            cautions.append(
                "This checkpoint comes from an earlier fastcv, in which a cv inside the estimator "
                "ignored the groups, and it resumes in that way. Start a new checkpoint."
            )
        return replace(study, cautions=tuple(cautions), is_by_size=False)

    @property
    def scheme(self) -> str:
        return self.layout.scheme(self.options.permute)

    @property
    def real(self) -> LabelledFolds:
        return LabelledFolds(self.problem, self.plan.observed, self.layout.labels.codes())

    def warn(self) -> None:
        for caution in self.cautions:
            warnings.warn(caution, UserWarning, stacklevel=_CALLER)

    def permutations(self, seed: int) -> PermutationBatches:
        begin = self.exchange.listed if self.is_exact else partial(self.exchange.drawn, seed)
        return PermutationBatches(begin, self.plan, self.total)

    def observed(self, observe: Callable[[], Observed], where: str = "") -> Observed:
        """Score the observed labels, or raise an error that says why they have no score."""
        return self.real.scores(observe, f"{_NO_SCORE}{where}")

    def score_again(self, X: Any, seed: int, number: int) -> Observed:
        """Have the real estimator score one permutation, or raise an error that says why not."""
        [drawn] = replace(self.permutations(seed), start=number, total=number + 1).batches(1)
        batch = drawn()
        problem = replace(self.problem, X=X, y=self.problem.permuted_y(batch.y_index[0]))
        folds = batch.folds
        if not folds.n_folds:  # The splitter has refused these labels.
            folds = Folds.from_pairs(self.splitting.pairs(problem.y), folds.n_rows)
        permuted = LabelledFolds(problem, folds, self.layout.labels.codes()[batch.y_index[0]])
        return permuted.scores(lambda: Observed.of_pairs(problem, folds.pairs()), "No score")


def seed_from(random_state: Any) -> int:
    """Return a seed for the permutations, so that they share their generator with nothing."""
    if is_seed(random_state):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**32, dtype=np.uint32))


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back the warnings that only say that permuted labels left a fold unbalanced."""
    with ignoring_undefined_metrics(), ignoring(*_IMBALANCE_WARNINGS):
        yield
