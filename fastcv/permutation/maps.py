"""`permutation_map`."""

import warnings
from collections.abc import Iterable, Mapping
from math import prod
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np

from fastcv._compat.inputs import Interval, StrOptions, num_samples
from fastcv._compat.scorers import named_scorers
from fastcv.engine.parallel import Workers
from fastcv.engine.problem import Problem
from fastcv.permutation.atlases import Atlas
from fastcv.permutation.clusters import Clustering, read_adjacency
from fastcv.permutation.corrections import CORRECTIONS, MOST_HELD, Corrected, MapNull
from fastcv.permutation.journal import opened_journal
from fastcv.permutation.map_result import Cluster, PermutationMap
from fastcv.permutation.options import Options, validated
from fastcv.permutation.results import Setting
from fastcv.permutation.runs import Run
from fastcv.permutation.study import Study
from fastcv_kernels import Array

# The z-score that 5% of a normal distribution exceeds.
_USUAL_THRESHOLD = 1.645


@validated(
    0,
    correction=[StrOptions(set(CORRECTIONS))],
    adjacency=["array-like", "sparse matrix", None],
    cluster_threshold=[Interval(Real, 0, None, closed="left"), None],
    neighborhoods=["array-like", "sparse matrix", None],
    generalize=["boolean"],
    keep_null=["boolean"],
)
def permutation_map(
    estimator: Any,
    Xs: Any,
    y: Any,
    *,
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_permutations: int = 10_000,
    permute: str = "auto",
    blocks: Any = None,
    score_by: str = "row",
    checkpoint: str | PathLike[str] | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
    params: dict[str, Any] | None = None,
    time: Any = None,
    cv_groups: Any = None,
    confounds: Any = None,
    correction: str = "max",
    adjacency: Any = None,
    cluster_threshold: float | None = None,
    neighborhoods: Any = None,
    generalize: bool = False,
    keep_null: bool = False,
) -> PermutationMap:
    """Test many time points or regions on the same permutations, and correct for their number.

    Each time point, region or neighborhood is called a place.

    Parameters
    ----------
    Xs : dict of feature matrices, or array of shape (samples, features, ...)
        The features of each place. An array may have any number of trailing axes, such as times
        and frequencies, and the results take their shape. The matrices of a dict must have the same
        rows, but may have different columns.
    n_permutations : int, default=10_000
        As in `permutation_test`. With 0, the result has the scores alone.
    correction : {"max", "minp", "fdr", "cluster", "tfce"}, default="max"
        "max" holds each score against each permutation's best score anywhere, and "minp" does so
        with p-values (Westfall and Young, 1993). "cluster" and "tfce" (Smith and Nichols, 2009)
        favour effects that span neighbouring places. All four bound the chance of any false
        discovery. "fdr" bounds the expected share of false ones (Benjamini and Hochberg, 1995).
    adjacency : sparse matrix, optional
        For "cluster" and "tfce", which places touch: all of them in C order, or those of one axis.
        By default, the places of an array touch the next one along each axis.
    cluster_threshold : float, optional
        For "cluster", the z-score above which a place joins a cluster. The default is 1.645. A
        z-score counts standard deviations of that place's own permuted scores.
    neighborhoods : sparse matrix of places x columns, or list of index arrays, optional
        Makes a searchlight: each place has these columns of one X, which `Xs` then is.
    generalize : bool, default=False
        Whether to train at each time and test at every time. The results are then training times x
        test times.
    keep_null : bool, default=False
        Whether the result keeps every place's `null_scores`. "cluster" and "tfce" need them all at
        once in any case, and without this they refuse more than 268,435,456 of them (2 GiB).
    estimator, y, groups, cv, scoring, permute, blocks, score_by, checkpoint, n_jobs, \
random_state, params, time, cv_groups, confounds
        As in `permutation_test`. Column names need `Xs` to be a data frame, or a dict of them.

    Returns
    -------
    PermutationMap

    Examples
    --------
    >>> import numpy as np
    >>> from fastcv import permutation_map
    >>> from sklearn.linear_model import RidgeClassifier
    >>> y = np.arange(60) % 2
    >>> epochs = np.random.RandomState(0).normal(size=(60, 4, 6))
    >>> epochs[:, :, 2:4] += y[:, np.newaxis, np.newaxis]
    >>> result = permutation_map(RidgeClassifier(), epochs, y, n_permutations=999, random_state=0)
    >>> np.flatnonzero(result.pvalues_corrected <= 0.05)
    array([2, 3])
    """
    by_row = groups, time, blocks, cv_groups, confounds
    given, options = Xs, Options(*by_row, cv, permute, score_by, int(n_permutations))
    Xs, y, options = _from_columns(Xs, y, options)
    if neighborhoods is not None:
        _require_unmoved(given, Xs)
    atlas = Atlas.of(Xs, num_samples(y), neighborhoods, generalize=generalize)
    clustering = _clustering(atlas, correction, adjacency, cluster_threshold)
    problem = Problem(estimator, atlas.table(0).X, y, scoring, params or {})
    study = Study.of("permutation_map", problem, options, prod(atlas.shape))
    if clustering and not keep_null:
        _require_room(study, atlas, correction)
    tables = range(atlas.n_tables)
    with opened_journal(checkpoint, study, atlas.identity, random_state) as journal:
        (study := journal.study).warn()
        run = Run(journal, atlas.table, [f" on {atlas.where(table)}" for table in tables])
        metrics, order = (
            run.observed[0].names,
            np.concatenate([*map(atlas.places, tables)]).argsort(),
        )
        scores, thresholds = (
            np.concatenate(parts, dtype=np.float64).reshape(-1, len(metrics))[order].T.copy()
            for parts in ([observed.scores for observed in run.observed], run.thresholds)
        )
        rules = study.total, correction, clustering, keep_null
        nulls = [MapNull(row, least, *rules) for row, least in zip(scores, thresholds, strict=True)]
        for table, found in enumerate(run.permuted(Workers(n_jobs)) if study.total else ()):
            for metric, null in enumerate(nulls):
                null.add(atlas.places(table), found[:, metric :: len(nulls)])
    setting = Setting.of(journal, scoring, metrics, run.first_error)
    setting.warn_if_mostly_lost(np.array([null.maxima for null in nulls]))
    cautions = list(dict.fromkeys(filter(None, (null.caution() for null in nulls))))
    for caution in cautions:
        warnings.warn(caution, UserWarning, stacklevel=3)
    return _result(atlas, nulls, setting, cautions, is_tested=bool(n_permutations))


def _from_columns(Xs: Any, y: Any, options: Options) -> tuple[Any, Any, Options]:
    """Named columns are read from a dict's first data frame, and dropped from each."""
    if not (isinstance(Xs, Mapping) and Xs):
        return options.from_columns(Xs, y)
    found = {name: options.from_columns(X, y) for name, X in Xs.items()}
    return {name: parts[0] for name, parts in found.items()}, *next(iter(found.values()))[1:]


def _require_unmoved(given: Any, X: Any) -> None:
    before, after = (list(getattr(frame, "columns", ())) for frame in (given, X))
    if before[: len(after)] != after:
        raise ValueError(
            "neighborhoods count the columns of Xs, which move when named columns are taken out. "
            "Put the named columns last, or pass them as arrays and leave them out of Xs."
        )


def _clustering(
    atlas: Atlas, correction: str, adjacency: Any, threshold: float | None
) -> Clustering | None:
    if threshold is not None and correction != "cluster":
        raise ValueError(f'cluster_threshold needs correction="cluster", and not "{correction}".')
    if correction not in ("cluster", "tfce"):
        if adjacency is not None:
            raise ValueError(f'adjacency needs correction="cluster" or "tfce", not "{correction}".')
        return None
    has_free_axis = atlas.kind in ("regions", "searchlight")
    matrix = read_adjacency(adjacency, atlas.shape, has_free_axis=has_free_axis)
    if correction == "tfce":
        return Clustering(matrix, 0.0, is_tfce=True)
    return Clustering(matrix, _USUAL_THRESHOLD if threshold is None else float(threshold), False)


def _require_room(study: Study, atlas: Atlas, correction: str) -> None:
    each = prod(atlas.shape) * len(named_scorers(study.problem.scorer))
    if each * study.total > MOST_HELD:
        raise ValueError(
            f'correction="{correction}" needs all {each * study.total:,} null scores at once, and '
            f"the limit is {MOST_HELD:,} (2 GiB). Use at most {MOST_HELD // each:,} permutations, "
            "or another correction. If there is memory for them all, pass keep_null=True."
        )


def _result(
    atlas: Atlas, nulls: list[MapNull], setting: Setting, cautions: list[str], *, is_tested: bool
) -> PermutationMap:
    names, first, is_exact = atlas.names, nulls[0], setting.fields["exact"]

    def shaped(by_metric: Iterable[Any]) -> Any:
        """Turn each metric's values, whose last axis is the places, into a field of the result."""
        if atlas.kind != "regions":
            return setting.by_metric(v.reshape(*v.shape[:-1], *atlas.shape) for v in by_metric)
        columns = (v.tolist() if v.ndim == 1 else v.T for v in by_metric)
        return setting.by_metric(dict(zip(names, values, strict=True)) for values in columns)

    maxima = [
        np.append(null.maxima, null.scores.max()) if is_exact else null.maxima for null in nulls
    ]
    fields: Any = setting.fields | dict.fromkeys(("pvalues", "pvalues_corrected", "correction"))
    if is_tested:
        found = [null.corrected() for null in nulls]
        fields["pvalues"] = shaped(null.pvalues for null in nulls)
        fields["pvalues_corrected"] = shaped(part.pvalues for part in found)
        fields["correction"] = first.correction
        fields["method"] += f"\nThe p-values were corrected by {CORRECTIONS[first.correction]}."
        fields["method"] += "".join(f"\nWarning: {caution}" for caution in cautions)
        if first.clustering:
            fields["zscores"] = shaped(part.zscores for part in found)
        if first.correction == "tfce":
            fields["tfce"] = shaped(part.statistic for part in found)
        if first.correction == "cluster":
            fields["clusters"] = setting.by_metric(_clusters(atlas, names, part) for part in found)
    if first.keeps_null:
        wholes = (null.whole for null in nulls if null.whole is not None)
        fields["null_scores"] = shaped(whole[: len(maxima[0])] for whole in wholes)
    return PermutationMap(
        scores=shaped(null.scores for null in nulls),
        null_maxima=setting.by_metric(maxima),
        n_permutations=len(maxima[0]),
        n_unscorable=shaped(null.n_unscorable for null in nulls),
        names=names,
        _kind=atlas.kind,
        **fields,
    )


def _clusters(atlas: Atlas, names: list[Any], found: Corrected) -> list[Cluster]:
    """The clusters, from the heaviest down."""
    labels, masses = found.labels, found.statistic
    assert labels is not None
    assert masses is not None
    inside = np.flatnonzero(labels >= 0)
    inside = inside[np.lexsort((labels[inside], -masses[inside]))]

    def cluster(places: Array) -> Cluster:
        index: Any = np.unravel_index(places, atlas.shape)
        index = [names[place] for place in places] if atlas.kind == "regions" else index
        return Cluster(
            index, len(places), float(masses[places[0]]), float(found.pvalues[places[0]])
        )

    starts = np.flatnonzero(np.diff(labels[inside], prepend=-1))
    return list(map(cluster, np.split(inside, starts)[1:]))
