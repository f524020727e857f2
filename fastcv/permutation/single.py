"""`permutation_test`."""

from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from fastcv._compat.inputs import Interval
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.permutation.journal import opened_journal
from fastcv.permutation.options import Options, validated
from fastcv.permutation.pvalues import Verdict
from fastcv.permutation.results import PermutationTest, Setting
from fastcv.permutation.runs import Run
from fastcv.permutation.study import Study, Table


@validated(1, stop_after=[Interval(Integral, 1, None, closed="left"), None])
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
    cv_groups: Any = None,
    confounds: Any = None,
) -> PermutationTest:
    """Test how often permuted labels get as good a cross-validated score as the observed labels.

    The rows are split again for every permutation. A permutation that cannot be scored counts as
    reaching the observed score.

    Parameters
    ----------
    estimator : estimator
        The model to test. It is cloned for each fold, and never fitted itself.
    X : array-like, sparse matrix or data frame
        The features.
    y : array-like or column name
        The observed labels or target values. Columns given by name, here and below, are left out of
        the features.
    groups : array-like, column name or list of column names, optional
        The patient, user or device of each row. Any `cv` inside the estimator keeps them whole.
    cv : int, splitter or iterable of (train, test) pairs, optional
        How to split the rows. With groups, an integer (None means 5) gives `StratifiedGroupKFold`
        for a classifier and `GroupKFold` otherwise. Without groups, see `check_cv`. Index pairs are
        reused for every permutation, so they must not depend on `y`: pass a stratified splitter
        itself, and never its splits.
    scoring : str, callable, list, tuple or dict, optional
        One scorer or its name, or several, which share the fits. Higher is better. The default is
        the estimator's `score`.
    n_permutations : int, default=10_000
        The number of permutations to draw. If there are at most this many distinct permutations,
        each is scored once, and the p-value is exact.
    permute : {"auto", "rows", "within_groups", "between_groups", "within_and_between_groups"}
        Whether labels are permuted among all rows, among the rows of each group, or among whole
        groups. Whole groups must have one label each, and exchange it only with groups of equal or
        nearest size. "within_and_between_groups" is for families: it shuffles each, and then swaps
        whole families of equal size. The default, "auto", means "rows" if there are no groups,
        "between_groups" if each group has one label, and "within_groups" otherwise.
    blocks : array-like or column name, optional
        The exchangeability block of each row, such as its site. Labels are permuted only within a
        block.
    score_by : {"row", "group", "pooled"}, default="row"
        "row" scores each row's prediction. "group" scores the mean prediction of each group in a
        test fold, and needs each group to have one label. Both average the folds' scores. "pooled"
        gives one score to all held-out predictions, as leave-one-out with a correlation needs.
    stop_after : int, optional
        Stop once this many permuted scores reach the observed score. The p-value is then
        `stop_after` divided by the number of permutations drawn (Besag and Clifford, 1991). Each
        metric stops separately. With `stop_after`, a test is exact only if it has at most 10,000
        distinct permutations, and an exact test does not stop early.
    checkpoint : path, optional
        A file that keeps the seed and the finished permutations, so that the same call resumes.
        It needs a seeded splitter.
    n_jobs : int, optional
        How many joblib workers refit the estimator. Solvers follow the `threads` setting.
    random_state : int, RandomState or None, default=None
        The seed of the permutations, or a generator to draw it from. The result records the seed.
    params : dict, optional
        Keywords for `fit`, as in `cross_validate`. Values given per row are not permuted.
    time : array-like or column name, optional
        Each row's time, for a `GroupTimeSeriesSplit` and for any `cv` inside the estimator. It has
        no effect on how the labels are permuted.
    cv_groups : array-like or column name, optional
        The site or run of each row, which the folds keep whole in the place of `groups`. With up to
        five of them, the default `cv` leaves each out in turn. If they nest with `groups`, or there
        are no `groups`, labels stay inside them unless `blocks` says otherwise.
    confounds : table, column name or list of column names, optional
        Numbers and categories, such as age and site. The test then asks what X adds beyond their
        linear effects. Each fit regresses them out of X, and out of a numeric y, on its training
        rows. Text, booleans and categorical columns are categories, and integers are numbers.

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
    by_row, may_stop = (groups, time, blocks, cv_groups, confounds), stop_after is not None
    options = Options(*by_row, cv, permute, score_by, int(n_permutations), may_stop)
    X, y, options = options.from_columns(X, y)
    study = Study.of("permutation_test", Problem(estimator, X, y, scoring, params or {}), options)
    with opened_journal(checkpoint, study, study.problem.X, random_state) as journal:
        (study := journal.study).warn()
        run = Run(journal, lambda table: Table(study.problem.X), [""])
        [null] = run.permuted(Workers(n_jobs), None if study.is_exact else stop_after)
    observed, verdicts = run.observed[0], []
    for score, column, threshold in zip(observed.scores, null.T, run.thresholds[0], strict=True):
        if study.is_exact:
            verdicts.append(Verdict.exact(np.append(column, score), threshold))
        else:
            verdicts.append(Verdict.of(column, threshold, stop_after))
    setting = Setting.of(journal, scoring, observed.names, run.first_error)
    setting.warn_if_mostly_lost(np.concatenate([verdict.null for verdict in verdicts]))
    return PermutationTest(
        score=setting.by_metric(map(float, observed.scores)),
        null_scores=setting.by_metric(verdict.null for verdict in verdicts),
        pvalue=setting.by_metric(verdict.pvalue for verdict in verdicts),
        pvalue_interval=setting.by_metric(verdict.interval for verdict in verdicts),
        n_permutations=setting.by_metric(len(verdict.null) for verdict in verdicts),
        n_unscorable=setting.by_metric(int(np.isnan(verdict.null).sum()) for verdict in verdicts),
        **setting.fields,
    )
