"""Try a solver on one fold, to choose between its quick arithmetic and the real estimator's."""

from copy import copy
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from fastcv.data.folds import Batch, count_rows
from fastcv.engine.families import Family
from fastcv.models.data import UnsupportedError
from fastcv.models.solver import Schedule
from fastcv.muting import unseen

# A permutation test tries so many permutations, and needs most of them solved.
_PERMUTATIONS = 3


def with_same_bits(family: Family) -> Family:
    """The family with each model's `with_same_bits`, if it has that.

    It keeps to threads unless its first candidate falls back in a trial. Those that fall back most
    come first, and in a permutation test the trials go on until one is solved.
    """
    if family.spec.model.with_same_bits(tries_first=True, keeps_threads=True) is None:
        return family
    # Real steps keep such fits off the threads in any case, so there is nothing to find out.
    is_tried = family.grid.is_permuted or not any(s.runs_real_steps for s in family.stages)
    n_trials = len(family.specs) if family.grid.is_permuted else int(is_tried)
    trials = (replace(family, specs={position: spec}) for position, spec in family.specs.items())
    n_failed = len(list(takewhile(_falls_back, islice(trials, n_trials))))
    keeps_threads, specs = is_tried and not n_failed, {}
    for place, (position, spec) in enumerate(family.specs.items()):
        model = spec.model.with_same_bits(
            tries_first=place >= n_failed, keeps_threads=keeps_threads
        )
        specs[position] = replace(spec, model=model or spec.model)
    try:
        next(iter(specs.values())).model.check(family.data)
    except UnsupportedError:
        return family
    return replace(family, specs=specs)


def _falls_back(family: Family) -> bool:
    batch = Batch.usual(count_rows(family.problem.X))
    if family.grid.is_permuted:
        y_index = batch.y_index.repeat(_PERMUTATIONS, axis=0)
        batch = replace(batch, y_index=np.random.default_rng(0).permuted(y_index, axis=1))
    # A stage notes that it has given a warning, and these warnings are held back.
    family = replace(family, stages=[copy(stage) for stage in family.stages])
    family = replace(family, problem=replace(family.problem, places=None))
    with unseen(may_draw=family.spec.may_draw), np.errstate(all="ignore"):
        [found] = family.solver(Schedule(batch.folds, is_permuted=True)).predict(batch)
    return not np.median(found.error_bound.max(axis=2)) <= family.tolerance
