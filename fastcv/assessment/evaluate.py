"""`cv_report`."""

from typing import Any

from sklearn.base import is_classifier

from fastcv.assessment.dataset import Dataset
from fastcv.assessment.design import Design
from fastcv.assessment.fitting import Options, fit_folds
from fastcv.assessment.measure import Measure
from fastcv.assessment.report import Reports
from fastcv.assessment.reporter import Reporter, label_of, validated
from fastcv.metrics import is_several


@validated
def cv_report(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = 5,
    scoring: Any = None,
    time: Any = None,
    score_by: str = "row",
    label: str | None = None,
    n_bootstrap: int = 1000,
    random_state: Any = 0,
    n_jobs: int | None = None,
    params: dict[str, Any] | None = None,
    confounds: Any = None,
    sample_weight: Any = None,
    by: Any = None,
    horizon: Any = None,
) -> Any:
    """Cross-validate, and give the score with its spread, its context and the checks of its folds.

    Parameters
    ----------
    estimator : estimator
        The model to evaluate. Every `cv` inside it also respects `groups` and `time`. Passing a
        search gives nested cross-validation.
    X : array-like, sparse matrix or data frame
        The features.
    y : array-like or column name
        The target. Columns given by name, here and below, are left out of the features.
    groups : array-like, column name or list of column names, optional
        The group of each row, such as its patient, user or device.
    cv : int, splitter or iterable of (train, test) pairs, default=5
        How to split the rows. With groups, an integer means `StratifiedGroupKFold` for a classifier
        and `GroupKFold` otherwise.
    scoring : str, callable, list, tuple or dict, optional
        As in `cross_validate`. A scorer that needs the model itself gives no pooled score.
    time : array-like or column name, optional
        The time of each row. It is used to check that no fold trains on the future, to split with a
        splitter in time, and for `pooled_interval`, which then resamples dates.
    score_by : {"row", "group", "pooled"}, default="row"
        Whether each fold scores its rows or its groups' mean predictions, or all folds have one
        score together, as in `permutation_test`.
    label : str, optional
        The model's name in the report and in a history. The default is made from its class.
    n_bootstrap : int, default=1000
        The number of bootstrap resamples for `pooled_interval`. With 0, there is no interval.
    random_state : int, RandomState or None, default=0
        The seed of the bootstrap.
    n_jobs, params
        As in `cross_validate`. Weights in `params` reach the fits, but not the scores.
    confounds : table, column name or list of column names, optional
        Numbers and categories that each fit regresses out of X, and out of a numeric y, on its
        training rows. The score is then that of what they leave, as in `permutation_test`.
    sample_weight : array-like or column name, optional
        Each row's weight in the fits of the model, or of a pipeline's last step, and in every
        score, interval and baseline.
    by : array-like, column name or list of column names, optional
        A column, such as the site or the segment, for each of whose values to give a score and an
        interval. To keep it among the features, pass the column and not its name.
    horizon : duration or number, optional
        How far ahead of its time each label looks, as in `PurgedKFold`. Training rows whose labels
        overlap a test row's are reported, and intervals resample spans of this length.

    Returns
    -------
    Report
        With several metrics, `Reports`: a dict with a report for each, all from the same fits.

    Examples
    --------
    >>> from fastcv import LeaveOneOut, cv_report
    >>> from sklearn.linear_model import LinearRegression
    >>> X, y = [[x] for x in range(6)], [2 * x for x in range(6)]
    >>> report = cv_report(LinearRegression(), X, y, cv=LeaveOneOut())
    >>> report.mean, report.pooled_score
    (nan, 1.0)
    """
    columns = {"confounds": confounds, "sample_weight": sample_weight, "by": by}
    data = Dataset.of(X, y, groups, time, **columns, horizon=horizon)
    measures = Measure.all_of(estimator, scoring)
    options = Options(score_by, n_bootstrap, random_state, n_jobs, params)
    reporter = Reporter(Design.of(data, cv, has_classes=is_classifier(estimator)), options)
    fitted = fit_folds(estimator, reporter.design, measures, options)
    label = label_of(estimator) if label is None else str(label)
    reports = {measure.name: reporter.score(label, fitted, measure).report for measure in measures}
    return Reports(reports) if is_several(scoring) else reports[measures[0].name]
