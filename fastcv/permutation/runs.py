"""Score a study's permutations, on one X or several."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from fastcv.data.folds import Batch
from fastcv.engine.null_scores import NullScores, plan_permutations
from fastcv.engine.observed_scores import Observed, observe
from fastcv.engine.parallel import Workers
from fastcv.engine.plan import ExecutionPlan
from fastcv.engine.problem import Problem
from fastcv.engine.progress import progress_bar
from fastcv.muting import unseen
from fastcv.permutation.journal import Journal
from fastcv.permutation.pvalues import Tally, thresholds_for
from fastcv.permutation.study import Table, quietly
from fastcv_kernels import Array

# Solvers are kept until their table is permuted, up to about this size. The rest are rebuilt.
_KEPT_BYTES = 2**28
# An unseeded model or splitter may not fail on the same permutation twice.
_MOST_RETRIES = 5


class Run:
    """The observed labels' scores on each table, and the means to get the permuted ones.

    Attributes
    ----------
    observed : list of Observed
    thresholds : list of float64[columns]
        See `thresholds_for`. A table has a column for each metric of each of its places in turn.
    first_error : str or None
        Why the first permutation that could not be scored has no score.
    """

    def __init__(
        self, journal: Journal, tables: Callable[[int], Table], names: Sequence[str]
    ) -> None:
        """`tables` gives each table by number, and `names` is how messages name them."""
        study = journal.study
        self._study, self._journal, self._tables = study, journal, tables
        self._first = plan_permutations(self._problem(0), study.splitting)
        self._plans, self._room = {0: self._first}, _KEPT_BYTES * bool(study.total)
        self.observed: list[Observed] = []
        for table, name in enumerate(names):
            self.observed.append(self._observe(table, name))
        journal.check_first_permutation(self._first.problem, len(self.observed[0].scores))
        self.first_error: str | None = None
        journal.begin(self.observed)
        self.thresholds = [thresholds_for(real, study.problem) for real in self.observed]

    def permuted(self, workers: Workers, stop_after: int | None = None) -> Iterator[Array]:
        """Yield each table's scores, as [permutations, columns]."""
        study, count = self._study, len(self.observed)
        shared = replace(study.permutations(self._journal.seed), is_reread=count > 1)
        workers = replace(workers, may_stop=stop_after is not None)
        everywhere = np.concatenate(self.thresholds).reshape(-1, len(self.observed[0].names))
        everywhere = np.sort(everywhere, axis=0).T.copy()
        with progress_bar(count * study.total, "permutation") as advance:
            for table, observed in enumerate(self.observed):
                tally = Tally(self.thresholds[table], stop_after)
                self._recall(table, tally)
                advance(tally.count)
                if tally.count < study.total and tally.wants_more():
                    shared.start = tally.count
                    shared.is_wanted = tally.wants_more if count == 1 else None
                    plan = self._plans.pop(table, None) or self._plan(table)
                    evaluation = NullScores(plan, study.plan, observed, workers)
                    # In float32, a score is near some other place's threshold most of the time.
                    is_narrow = any(family.is_narrow for family in plan.families)
                    critical_values = np.c_[self.thresholds[table]] if is_narrow else everywhere
                    with quietly():
                        for scores in evaluation.stream(shared, critical_values, advance):
                            self._journal.write(table, tally.count, scores)
                            tally.add(scores)
                scores = tally.scores[: study.total]
                if not self.first_error and (is_lost := np.isnan(scores).any(axis=1)).any():
                    self.first_error = self._error_of(table, np.flatnonzero(is_lost))
                yield scores

    def _error_of(self, table: int, numbers: Array) -> str:
        """Rescore a permutation to find its error. Solvers, workers and checkpoints keep none."""
        for number in numbers[:_MOST_RETRIES].tolist():
            try:
                with unseen():
                    self._study.score_again(self._problem(table), self._journal.seed, number)
            except self._study.problem.policy.forgiven as error:
                return f"{type(error).__name__}: {' '.join(str(error).split())}"
        return "It did not recur when the permutation was scored again."

    def _plan(self, table: int) -> ExecutionPlan:
        return plan_permutations(self._problem(table), self._study.splitting, like=self._first)

    def _problem(self, table: int) -> Problem:
        return self._study.on_table(self._tables(table))

    def _observe(self, table: int, name: str) -> Observed:
        study, folds = self._study, self._study.plan.observed
        plan = self._plans.get(table) or self._plan(table)
        # A table of many places takes far longer to permute than to plan, so its plan is not kept.
        if plan.families and not plan.problem.places:
            # A solver may hold a table and a kernel matrix for each fold.
            width = folds.n_rows + prod(np.shape(plan.families[0].data.X)[1:])
            self._room -= 8 * folds.n_folds * folds.n_rows * width
            if self._room >= 0:
                self._plans[table] = plan
        like = self.observed[0] if table else None
        may_round = bool(plan.problem.places) or not study.options.n_permutations
        scores = partial(observe, plan, Batch.real(folds), like, may_round=may_round)
        again = partial(study.observed, scores, name, plan.problem)
        return self._journal.settled(table, again(), again)

    def _recall(self, table: int, tally: Tally) -> None:
        while tally.count < self._study.total:
            if (scores := self._journal.read(table, tally.count, len(tally.thresholds))) is None:
                return
            tally.add(scores)
