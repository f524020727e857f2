"""`permutation_test`."""

from os import PathLike
from typing import Any

import numpy as np

from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.permutation.journal import opened_journal
from fastcv.permutation.pvalues import Verdict
from fastcv.permutation.results import PermutationTest, Setting
from fastcv.permutation.runs import Run
from fastcv.permutation.study import Options, Study, validated


@validated
def permutation_test(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_permutations: int = 10_000,
    permute: str = "auto",
    blocks: Any = None,
    score_by: str = "row",
    stop_after: int | None = None,
    checkpoint: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    params: dict[str, Any] | None = None,
    time: Any = None,
) -> PermutationTest:
    """Ask how often exchanged labels get a cross-validated score as good as the real ones.

    Every labelling is split anew. One that cannot be scored counts as reaching the real score.

    Parameters
    ----------
    estimator : estimator
        Cloned for each fold, never fitted itself.
    X : array-like, sparse matrix or data frame
    y : array-like
    groups : array-like, optional
        The patient, user or device of each row. Any `cv` inside the estimator keeps them whole.
    cv : int, splitter or iterable of (train, test) pairs, optional
        With groups, a number of folds (None is 5) means `StratifiedGroupKFold` for a classifier
        and `GroupKFold` otherwise; without, see `check_cv`. Pairs serve every labelling, so they
        must not depend on `y`: pass a stratified splitter itself, and never its splits.
    scoring : str, callable, list, tuple or dict, optional
        One scorer or its name, or several, which share the fits. Higher is better. The default is
        the estimator's `score`.
    n_permutations : int, default=10_000
        How many labellings to draw. If no more distinct ones exist, each is scored once, and the
        p-value is exact.
    permute : {"auto", "rows", "within_groups", "between_groups"}, default="auto"
        What trades labels: all rows; the rows of each group; or whole groups, which must have one
        label each, and trade only with groups of equal or nearest size. "auto" is rows without
        groups, between groups if each has one label, and otherwise within them.
    blocks : array-like, optional
        The site, say, of each row. Labels are exchanged only inside a block.
    score_by : {"row", "group"}, default="row"
        "group" scores the mean prediction of each group in a test fold. It needs one label a group.
    stop_after : int, optional
        Stop once this many permuted scores reach the real one; p is then `stop_after` over the
        draws (Besag and Clifford, 1991). Each metric stops on its own. A test is then exact only
        if it has at most 10,000 labellings, and an exact test ignores it.
    checkpoint : path, optional
        A file that keeps the seed and the finished permutations, so that the same call resumes.
        It needs a seeded splitter.
    n_jobs : int, optional
        How many joblib workers refit the estimator. Solvers follow the `threads` setting.
    random_state : int, RandomState or None, default=None
        The seed of the permutations, or what to draw one from. The result records it.
    params : dict, optional
        Keywords for `fit`, as in `cross_validate`. They stay with their rows.
    time : array-like, optional
        Each row's time, for a `GroupTimeSeriesSplit` and for any `cv` inside the estimator. It has
        no effect on what trades labels.

    Returns
    -------
    PermutationTest

    Examples
    --------
    >>> import numpy as np
    >>> from fastcv import permutation_test
    >>> from sklearn.linear_model import RidgeClassifier
    >>> patients = np.repeat(np.arange(8), 3)
    >>> ill = patients % 2
    >>> X = ill[:, np.newaxis] + np.random.RandomState(0).normal(scale=0.1, size=(24, 2))
    >>> result = permutation_test(RidgeClassifier(), X, ill, groups=patients, cv=2)
    >>> result.permute, result.n_permutations, round(result.pvalue, 4)
    ('between_groups', 70, 0.0286)
    """
    options = Options(
        groups, time, blocks, cv, permute, score_by, int(n_permutations), stop_after is not None
    )
    study = Study.of("permutation_test", Problem(estimator, X, y, scoring, params or {}), options)
    with opened_journal(checkpoint, study, study.problem.X, random_state) as journal:
        (study := journal.study).warn()
        run = Run(journal, lambda table: study.problem.X, [""])
        [null] = run.permuted(Workers(n_jobs), None if study.is_exact else stop_after)
    observed, verdicts = run.observed[0], []
    for score, own, threshold in zip(observed.scores, null.T, run.thresholds[0], strict=True):
        if study.is_exact:
            verdicts.append(Verdict.exact(np.append(own, score), threshold))
        else:
            verdicts.append(Verdict.of(own, threshold, stop_after))
    setting = Setting.of(journal, scoring, observed.names, run.first_error)
    setting.warn_if_mostly_lost(np.concatenate([verdict.null for verdict in verdicts]))
    return PermutationTest(
        score=setting.by_metric(map(float, observed.scores)),
        null_scores=setting.by_metric(own.null for own in verdicts),
        pvalue=setting.by_metric(own.pvalue for own in verdicts),
        pvalue_interval=setting.by_metric(own.interval for own in verdicts),
        n_permutations=setting.by_metric(len(own.null) for own in verdicts),
        n_unscorable=setting.by_metric(int(np.isnan(own.null).sum()) for own in verdicts),
        **setting.fields,
    )
