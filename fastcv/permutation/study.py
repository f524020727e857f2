"""What a permutation test and a map share: the permutations, folds and observed scores."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length, check_random_state, get_tags

from fastcv._compat.inputs import num_samples, routing_enabled
from fastcv._compat.scorers import map_scorers, named_scorers, passed_through_to
from fastcv.config import use_kernels
from fastcv.data.confounds import Confounds, as_features
from fastcv.data.folds import Batch, Folds, aligned
from fastcv.data.labels import Labels
from fastcv.data.targets import read_numbers
from fastcv.engine.costs import repays_kernels
from fastcv.engine.metadata import route_grouped
from fastcv.engine.observed_scores import Observed
from fastcv.engine.permutations import PermutationBatches
from fastcv.engine.problem import ErrorPolicy, Problem
from fastcv.inner_folds import InnerFolds, Structure, follow_study, labels_for
from fastcv.metrics import check_scoring, spelt_out
from fastcv.models.places import Places
from fastcv.muting import ignoring, ignoring_undefined_metrics, unseen
from fastcv.permutation.cautions import (
    exchange_cautions,
    require_enough,
    spread_cautions,
    time_cautions,
    weight_cautions,
)
from fastcv.permutation.confounding import conditional, of_residuals
from fastcv.permutation.exchanges import Exchange
from fastcv.permutation.options import Options
from fastcv.permutation.schemes import Layout, has_one_size, read_labels
from fastcv.permutation.unscorable import LabelledFolds
from fastcv.rng import is_seed
from fastcv.splitters import LeaveOneGroupOut, StratifiedGroupKFold
from fastcv.splitters.plans import FoldPlan, Splitting, plan_folds
from fastcv.splitters.resolve import accelerated, check_grouped_cv
from fastcv.validation.describe import require_few_enough

# From `Study.warn` to the user's frame, past the public function and its decorator.
_CALLER = 4
_POLICY = ErrorPolicy(is_lenient=True, reuses_clone=False, keeps_index=True)
# An exact test cannot stop early, so with `stop_after` it lists at most this many permutations.
_MOST_LISTED_IF_STOPPING = 10_000
_USUAL_FOLDS = 5
_NO_SCORE = "The real labels have no score"
_IMBALANCE_WARNINGS = (
    "least populated class",
    "leaves a test fold empty",
    "groups parameter is ignored",
    "No positive class found",
    "y_pred contains classes not in y_true",
    "A single label was found",
)


class Table(NamedTuple):
    """One X to evaluate, and the places that it stands for if there are several."""

    X: Any
    places: Places | None = None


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
        groups, cv_groups = options.groups, options.cv_groups
        if groups is None and cv_groups is None and routing_enabled():
            groups = given.fit_params.get("groups")
        X, y, groups, time, cv_groups = aligned(given.X, given.y, groups, options.time, cv_groups)
        check_consistent_length(X, options.blocks)
        if not num_samples(X):
            raise ValueError("X has no rows.")
        options = replace(options, groups=groups, time=time, cv_groups=cv_groups)
        layout = Layout.of(y, groups, options.blocks, compiled=use_kernels(given.fit_seconds))
        if fold_groups := read_labels(cv_groups, "cv_groups", compiled=layout.compiled):
            layout = layout.inside(fold_groups, options.permute)
        splitter = _splitter(options, y, fold_groups, is_classifier(given.estimator))
        problem, split_params = _routed(caller, replace(given, X=X, y=y), options, layout, splitter)
        if time is not None and labels_for(splitter, options.fold_groups, time) is time:
            split_params = split_params | {"groups": time}

        plain = layout.exchange(layout.scheme(options.permute))
        problem, exchange = _with_confounds(problem, options, layout, plain)
        cautions = []
        if options.n_permutations:
            require_enough(options, layout, plain, exchange)
            cautions += exchange_cautions(problem, layout, plain, options.permute, groups)
            cautions += weight_cautions(problem, layout.labels)
            cautions += spread_cautions(problem, exchange)
        most_listed = _MOST_LISTED_IF_STOPPING if options.may_stop else options.n_permutations
        count = (
            exchange.count(min(options.n_permutations, most_listed))
            if options.n_permutations
            else None
        )
        compiled = repays_kernels(problem, 5 * (count or options.n_permutations + 1) * n_tables)
        splitting = Splitting(splitter, X, split_params, compiled, forgiven=_POLICY.forgiven)
        study = cls._exchanging(problem, options, splitting, layout, exchange, count)
        study._check_folds(fold_groups)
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
        is_fixed = keeps_counts and _stays_inside(exchange, splitting)
        splitting = replace(splitting, keeps_counts=keeps_counts, keeps_group_counts=is_fixed)
        exchange = replace(exchange, compiled=splitting.compiled)
        plan = plan_folds(splitting, problem.y, problem.permuted_y)
        return cls(problem, options, splitting, plan, layout, exchange, total, count is not None)

    def _check_folds(self, cv_groups: Labels | None) -> None:
        folds = self.plan.observed
        codes = np.zeros(0) if cv_groups is None else cv_groups.codes()
        for fold, (train, test) in enumerate(folds.pairs() if cv_groups else ()):
            if np.isin(codes[test], codes[train]).any():
                raise ValueError(
                    f"The folds must keep cv_groups whole, but fold {fold} has one of them on both "
                    "sides. Give cv a number, or a splitter of groups such as LeaveOneGroupOut."
                )
        if self.problem.confounds and folds.n_folds:
            self.problem.confounds.require_rows(int(folds.training_sizes.min()))
        self.real.require_meaning(_NO_SCORE)

    def _with_inner_folds(self) -> "Study":
        """Make each `cv` inside the estimator follow the groups and times, or add a caution.

        If a training set has too few `cv_groups` for that, it follows the `groups`.
        """
        options, estimator, folds = self.options, self.problem.estimator, self.plan.observed

        def attempt(inner_folds: InnerFolds | None) -> None:
            if inner_folds:
                with unseen():
                    problem = replace(self.problem, inner_folds=inner_folds, places=None)
                    Observed.of_pairs(problem, folds.pairs())

        def follow(groups: Any) -> InnerFolds:
            structure = Structure.of_study(groups, options.time, self.splitting.cv, folds.pairs())
            return follow_study(estimator, structure, attempt)[1]

        inner_folds = follow(options.fold_groups)
        if inner_folds.unfollowed and not (options.groups is None or options.cv_groups is None):
            inner_folds = follow(options.groups)
        needed = inner_folds.if_needed_by(estimator) if inner_folds.structure.is_study else None
        cautions = *self.cautions, *map(str, inner_folds.unfollowed.values())
        if options.groups is None:
            cautions += tuple(time_cautions(inner_folds.structure, self.exchange, folds))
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

    @cached_property
    def real(self) -> LabelledFolds:
        return LabelledFolds(self.problem, self.plan.observed, self.layout.labels.codes())

    def warn(self) -> None:
        for caution in self.cautions:
            warnings.warn(caution, UserWarning, stacklevel=_CALLER)

    def permutations(self, seed: int) -> PermutationBatches:
        begin = self.exchange.listed if self.is_exact else partial(self.exchange.drawn, seed)
        return PermutationBatches(begin, self.plan, self.total)

    def observed(self, observe: Callable[[], Observed], where: str, problem: Problem) -> Observed:
        """Score the observed labels, or raise an error that says why they have no score."""
        return replace(self.real, problem=problem).scores(observe, f"{_NO_SCORE}{where}")

    def on_table(self, table: Table) -> Problem:
        """The problem with another X, and its places."""
        X = as_features(table.X) if self.problem.confounds else table.X
        places = table.places
        if places and self.problem.confounds:
            places = places.for_confounds()
        return replace(self.problem, X=X, places=places)

    def score_again(self, problem: Problem, seed: int, number: int) -> Observed:
        """Have the real estimator score one permutation, or raise an error that says why not."""
        [drawn] = replace(self.permutations(seed), start=number, total=number + 1).batches(1)
        batch = drawn()
        problem = replace(problem, y=self.problem.permuted_y(batch.y_index[0]))
        folds = batch.folds
        if not folds.n_folds:  # The splitter has refused these labels.
            folds = Folds.from_pairs(self.splitting.pairs(problem.y), folds.n_rows)
        permuted = LabelledFolds(problem, folds, self.layout.labels.codes()[batch.y_index[0]])
        return permuted.scores(lambda: Observed.of_batch(problem, Batch.real(folds)), "No score")


def _splitter(options: Options, y: Any, cv_groups: Labels | None, classifies: bool) -> Any:
    if cv_groups and cv_groups.n_labels < 2:
        raise ValueError("cv_groups has a single value, so no fold can keep it whole.")
    if cv_groups and options.cv is None and cv_groups.n_labels <= _USUAL_FOLDS:
        return LeaveOneGroupOut()
    return check_grouped_cv(options.cv, y, options.fold_groups, classifier=classifies)


def _routed(
    caller: str, given: Problem, options: Options, layout: Layout, splitter: Any
) -> tuple[Problem, dict[str, Any]]:
    """The problem with its scorer and its keywords, and the keywords for the splitter."""
    estimator, scoring = given.estimator, given.scorer
    scorer = check_scoring(estimator, sorted(scoring) if isinstance(scoring, set) else scoring)
    if is_pooled := options.score_by == "pooled":
        scorer = map_scorers(scorer, lambda member: spelt_out(member, estimator))
        if any(passed_through_to(member) is not None for member in named_scorers(scorer).values()):
            raise ValueError(
                f'score_by="pooled" cannot use the score method of {type(estimator).__name__}, '
                "which takes one fit. Name a metric in `scoring`."
            )
    callees = {"fit": estimator, "split": splitter, "score": scorer}
    routed = route_grouped(caller, given.fit_params, options.fold_groups, **callees)
    problem = Problem(estimator, given.X, given.y, scorer, routed.fit, routed.score)
    problem = replace(problem, policy=_POLICY, is_pooled=is_pooled)
    if options.score_by == "group":
        if routed.score:
            raise ValueError(
                f'With score_by="group" the scorer takes no {", ".join(routed.score)}, which '
                "has a value for each row."
            )
        problem = replace(problem, scored_groups=layout.uniform_groups('score_by="group"').codes())
    return problem, routed.split


def _with_confounds(
    problem: Problem, options: Options, layout: Layout, plain: Exchange
) -> tuple[Problem, Exchange]:
    if options.confounds is None:
        return problem, plain
    if get_tags(problem.estimator).input_tags.pairwise:
        raise ValueError("Confounds cannot be regressed out of a precomputed kernel or distance.")
    has_classes = is_classifier(problem.estimator)
    confounds = Confounds.of(options.confounds, problem.y, layout.groups, has_classes=has_classes)
    if (values := None if has_classes else read_numbers(problem.y)) is None:
        exchange: Exchange = conditional(plain, confounds)
    else:
        exchange, confounds = of_residuals(
            layout, layout.scheme(options.permute), confounds, values
        )
    return replace(problem, X=as_features(problem.X), confounds=confounds), exchange


def _stays_inside(exchange: Exchange, splitting: Splitting) -> bool:
    """Whether labels never leave the groups that a `StratifiedGroupKFold` gets."""
    if type(accelerated(splitting.cv)) is not StratifiedGroupKFold or exchange.segments is None:
        return False
    read = partial(read_labels, name="groups", compiled=splitting.compiled)
    reach = exchange.reach if exchange.groups is None else exchange.groups.spread(exchange.reach)
    groups = read(splitting.params.get("groups"))
    return groups is not None and read(reach).first_stray(groups) is None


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
