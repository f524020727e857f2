"""On the refit route, find what candidates' fits have in common, and order them to use it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from fastcv._compat.inputs import routing_enabled
from fastcv._compat.pipelines import is_pipeline
from fastcv.data.folds import count_rows
from fastcv.engine.grid import Task
from fastcv.engine.paths import path_of
from fastcv.engine.problem import Problem, steps_of
from fastcv.models.data import UnsupportedError
from fastcv.models.parameters import split_steps
from fastcv.models.params_key import params_key


class Shares(NamedTuple):
    """What one candidate has in common with others. Equal numbers stand for equal work.

    Attributes
    ----------
    heads
        A number for each shared prefix of its steps: the first step, the first two, and so on.
    source : (int, number) or None
        A number for the one fit that its last step is derived from, and that fit's parameter.
    """

    heads: tuple[int, ...] = ()
    source: tuple[int, Any] | None = None

    @property
    def numbers(self) -> tuple[int, ...]:
        return (*self.heads, *(self.source or ())[:1])


def find_shares(problem: Problem, estimators: dict[int, Any]) -> dict[int, Shares]:
    """Find the shared work. `estimators` has each candidate's estimator, or None if invalid."""
    numbers: dict[Any, int] = {}
    chains, sizes, n_rows = {}, defaultdict(list), count_rows(problem.X)
    takes_params = all(name.endswith("sample_weight") for name in problem.fit_params)
    for index, estimator in estimators.items():
        chain, (*preprocessing, last) = [-1], _steps(problem, estimator)
        for step in preprocessing:
            chain.append(numbers.setdefault((chain[-1], params_key(step)), len(numbers)))
        source = None
        if takes_params and (path := path_of(last)) and path.is_derivable(last, n_rows):
            key = chain[-1], path.key(last), "source"
            sizes[source := numbers.setdefault(key, len(numbers))].append(path.value(last))
        chains[index] = chain[1:], source
    uses = Counter(number for heads, _ in chains.values() for number in heads)
    largest = {number: (number, max(found)) for number, found in sizes.items() if len(found) > 1}
    return {
        index: Shares(tuple(head for head in heads if uses[head] > 1), largest.get(source))  # type: ignore[arg-type]
        for index, (heads, source) in chains.items()
    }


def bundles(tasks: Sequence[Task], shares: dict[int, Shares]) -> list[list[Task]]:
    """Put together the fits that share anything, with those that share most side by side."""
    found = defaultdict(list)
    for task in sorted(tasks, key=lambda task: shares[task.candidate].numbers):
        found[task.fold, shares[task.candidate].numbers[:1] or task.candidate].append(task)
    return list(found.values())


def spread(
    whole: list[list[Task]], shares: dict[int, Shares], n_workers: int, most: int | None
) -> Iterator[list[Task]]:
    """Cut up the last bundles, so that no worker is idle, and any that has over `most` fits."""
    n_last = len(whole) % n_workers
    for place, bundle in enumerate(whole):
        units = defaultdict(list)  # Fits with one source stay together.
        for task in bundle:
            units[shares[task.candidate].source or task.candidate].append(task)
        count = n_workers // n_last if place >= len(whole) - n_last else 1
        count = min(len(units), max(count, -(-len(units) // (most or len(units)))))
        for start in range(count):
            yield [task for unit in list(units.values())[start::count] for task in unit]


def _steps(problem: Problem, estimator: Any) -> list[Any]:
    """A pipeline's own steps, if fitting them one by one is sure to be the same as fitting it."""
    if not is_pipeline(estimator):
        return [estimator]
    try:
        last = split_steps(estimator)[-1]
    except UnsupportedError:
        return [None]
    prefix = f"{estimator.steps[-1][0]}__"
    are_for_last = all(name.startswith(prefix) for name in problem.fit_params)
    is_routed = routing_enabled() and (problem.fit_params or problem.score_params)
    writes = any(
        name.rpartition("__")[2] in ("copy", "copy_X") and not value
        for name, value in estimator.get_params().items()
    )
    steps = steps_of(estimator)
    is_known = isinstance(last, BaseEstimator) and all(
        step is None or isinstance(step, str | BaseEstimator) for step in steps
    )
    if is_routed or writes or not (is_known and are_for_last):
        return [None]
    return [None] if get_tags(estimator).input_tags.pairwise else steps
