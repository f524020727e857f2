"""Warnings and errors about designs whose p-value does not answer the question that it seems to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import chdtrc
from scipy.stats import rankdata
from sklearn.base import is_classifier

from fastcv._compat.inputs import on_host
from fastcv.data.confounds import means_by
from fastcv.data.folds import Folds
from fastcv.data.labels import Labels, crosstab, encode
from fastcv.data.targets import read_numbers, sample_of
from fastcv.engine.problem import Problem
from fastcv.inner_folds import Structure
from fastcv.permutation.confounding import ConditionalExchange
from fastcv.permutation.exchanges import Exchange, has_several_labels
from fastcv.permutation.options import Options
from fastcv.permutation.schemes import SCHEMES, Layout
from fastcv_kernels import Array

# With fewer distinct permutations than this, the p-value cannot be 0.05 or less.
_ENOUGH_PERMUTATIONS = 20
# A test has little power if less than this share of the labels' variation can be permuted.
_LEAST_FREE_SHARE = 0.2
_MOST_NAMED, _TRIALS = 5, 5
# A correlation counts as real if it exceeds this many standard errors.
_SIGNIFICANT_Z, _SIGNIFICANT_P = 2.5, 0.005
_EQUAL_SIZES = "Keep the same number of rows from each group, or one mean row, and all can trade."


def require_enough(options: Options, layout: Layout, plain: Exchange, exchange: Exchange) -> None:
    """Raise if `cv_groups`, confounds or families leave no p-value of 0.05 within reach.

    The other designs only warn, since programs rely on their giving a result. `plain` is the
    exchange that ignores any confounds.
    """
    scheme = layout.scheme(options.permute)
    is_by_family = scheme == "within_and_between_groups"
    if options.cv_groups is None and options.confounds is None and not is_by_family:
        return
    is_conditional = isinstance(exchange, ConditionalExchange)
    if count := (plain if is_conditional else exchange).count(_ENOUGH_PERMUTATIONS - 1):
        where, remedy = (
            " inside each block" * (layout.blocks is not None),
            "The study is too small.",
        )
        if where and options.blocks is None:
            where = " inside each of the cv_groups"
            remedy = (
                "If each of those has one label, pass them as `groups`. To let labels leave them, "
                "say in `blocks` where they may go."
            )
        raise ValueError(
            f"Exchanging labels {SCHEMES[scheme]}{where} gives only {count} distinct "
            f"permutation{'s' * (count > 1)}, so p cannot be under {1 / count:.2g}. {remedy}"
        )
    if is_conditional:
        codes = layout.labels.codes()
        drawn = (exchange.drawn(seed).draw(_ENOUGH_PERMUTATIONS) for seed in range(_TRIALS))
        n_same = sum((codes[finish()] == codes).all(axis=1).sum() for finish in drawn)
        if n_same > 2 * _TRIALS:
            raise ValueError(
                "The confounds predict the classes so well that permutations which respect them "
                "mostly give the real labels back. These data cannot tell X from the confounds."
            )


def exchange_cautions(
    problem: Problem, layout: Layout, exchange: Exchange, permute: str, groups: Any
) -> list[str]:
    """Return at most one warning: that permuting leaves the labels nearly or wholly unchanged."""
    scheme, count = layout.scheme(permute), exchange.count(_ENOUGH_PERMUTATIONS - 1)
    is_ordered = not is_classifier(problem.estimator)
    if scheme == "between_groups":
        free = layout.exchange(scheme, by_size=False)
        if count == 1 and free.count(1) is None:
            return [
                "Only groups of like size may trade labels, and here a group's size gives its "
                f"label away. No exchange changes y, so this p-value says nothing. {_EQUAL_SIZES}"
            ]
        is_too_few = count and free.count(_ENOUGH_PERMUTATIONS - 1) is None
        if _moves_little(exchange, free, is_ordered) or is_too_few:
            least = f", so p cannot be under {1 / count:.2g}" if count else ""
            return [
                "Only groups of like size may trade labels, and few of those differ in "
                f"label{least}. The test may miss even a strong effect. {_EQUAL_SIZES}"
            ]
    if count == 1:
        return [
            f"No exchange of labels {SCHEMES[scheme]} changes y, so this p-value says nothing. "
            "Check `permute`, and that no block or group has a single value of y by design."
        ]
    was_chosen = scheme == "within_groups" and permute == "auto"
    if was_chosen and _moves_little(exchange, layout.exchange("rows"), is_ordered):
        return [_nearly_constant(layout, groups)]
    return []


def weight_cautions(problem: Problem, labels: Labels) -> Iterator[str]:
    """Warn of weights that were computed from the observed labels, and so favour those labels."""
    for name, given in (problem.fit_params | problem.score_params).items():
        weights = read_numbers(given) if name.endswith("weight") and np.ndim(given) == 1 else None
        if weights is None or weights.shape[1] != len(labels.slots) or not np.ptp(weights):
            continue
        has_classes = 2 * labels.n_labels <= len(labels.slots) and is_classifier(problem.estimator)
        if has_classes and labels.first_stray(encode(weights[0], name, compiled=False)) is None:
            yield (
                f"{name} has one value for each class, but stays with its rows while their labels "
                "are exchanged. That favours the real labels, so the p-value may be too small. Use "
                "the estimator's class_weight instead."
            )


def spread_cautions(problem: Problem, exchange: Exchange) -> Iterator[str]:
    """Warn if the spread of y's residuals goes with the confounds, so that they may not trade.

    This is Koenker's (1981) test on the ranks of their sizes, in the sets in which they move.
    """
    confounds, values = problem.confounds, read_numbers(problem.y) if problem.confounds else None
    if confounds is None or confounds.explained is None or values is None:
        return

    def centred(columns: Array) -> Array:
        return columns - means_by(exchange.reach, columns)

    sizes = np.abs(centred((values - confounds.explained).T[exchange.units]))
    ranks = centred(rankdata(sizes, axis=0))
    columns = centred(confounds.columns[exchange.units]).round(10)
    slopes, _, rank, _ = np.linalg.lstsq(columns, ranks, rcond=1e-8)
    share = ((columns @ slopes) ** 2).sum(axis=0) / np.maximum((ranks**2).sum(axis=0), 1)
    n_free = len(ranks) - len(np.unique(exchange.reach))
    if rank and chdtrc(rank, n_free * share.max()) * len(share) < _SIGNIFICANT_P:
        yield (
            "What the confounds leave of y spreads more widely at some of their values than at "
            "others, so the p-value may be far too small. Pass the site, or bins of the confound, "
            "as `blocks` too, or transform y."
        )


def time_cautions(structure: Structure, exchange: Exchange, folds: Folds) -> Iterator[str]:
    """Warn of folds that train on the future, and of labels that are correlated in time.

    Permuting single rows is valid only if the labels of nearby times are independent.
    """
    if structure.time is None:
        return
    if any(structure.trains_on_the_future(*pair) for pair in folds.pairs()):
        yield "Some folds train on rows later than their test rows. Use GroupTimeSeriesSplit."
    ranks = _centred_ranks(exchange)[np.argsort(structure.time_codes, kind="stable")]
    if ranks[1:] @ ranks[:-1] > _SIGNIFICANT_Z * (ranks @ ranks) / np.sqrt(len(ranks)):
        yield (
            "Rows that are close in time have similar labels, but single rows were exchanged, so "
            "the p-value may be far too small. Pass the periods as `blocks` to exchange labels "
            "within them, or as `groups` if each period has one label."
        )


def _nearly_constant(layout: Layout, groups: Any) -> str:
    assert layout.groups is not None
    is_mixed = has_several_labels(layout.groups, layout.labels)
    rows = layout.groups.first_rows()[is_mixed]
    names = ", ".join(map(repr, on_host(sample_of(groups, rows[:_MOST_NAMED])).tolist()))
    names += " and others" * (len(rows) > _MOST_NAMED)
    return (
        f"y differs far more between groups than within them, but it varies within {len(rows):,} "
        f"of the {len(is_mixed):,} groups ({names}), so only labels inside those were exchanged. "
        "This p-value says nothing of an effect between groups. To test that, pass a y with one "
        'label a group, and permute="between_groups". Pass permute="within_groups" if this test '
        "is meant."
    )


def _moves_little(exchange: Exchange, free: Exchange, is_ordered: bool) -> bool:
    """Whether `exchange` permutes only a small share of the variation that `free` permutes."""
    return _variation(exchange, is_ordered) < _LEAST_FREE_SHARE * _variation(free, is_ordered)


def _variation(exchange: Exchange, is_ordered: bool) -> float:
    """Measure how much the labels vary within the segments.

    The measure is the sum of squares of the ranks for ordered labels, and Gini impurity otherwise.
    """
    if is_ordered:
        return float(np.sum(_centred_ranks(exchange) ** 2))
    one_segment = np.zeros(len(exchange.labels.slots), int)
    segments = exchange.segments or encode(one_segment, "blocks", compiled=False)
    table = crosstab(segments, exchange.labels, compiled=False)
    squares = np.add.reduceat(table.counts.astype(float) ** 2, table.starts[:-1])
    return float(np.sum(segments.counts - squares / segments.counts))


def _centred_ranks(exchange: Exchange) -> Array:
    """Return the rank of each unit's label, less the mean rank in the unit's segment."""
    labels, segments = exchange.labels, exchange.segments
    ranks = labels.spread(labels.counts.cumsum() - labels.counts / 2)
    codes = np.zeros(len(ranks), int) if segments is None else segments.codes()
    return ranks - (np.bincount(codes, ranks) / np.bincount(codes))[codes]
