"""Warnings about designs whose p-value does not answer the question that it seems to."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from fastcv._compat.inputs import on_host
from fastcv.data.folds import Folds
from fastcv.data.labels import Labels, crosstab, encode
from fastcv.data.targets import read_numbers, sample_of
from fastcv.engine.problem import Problem
from fastcv.inner_folds import Structure
from fastcv.permutation.exchanges import Exchange
from fastcv.permutation.schemes import SCHEMES, Layout

# With fewer distinct permutations than this, the p-value cannot be 0.05 or less.
_ENOUGH_PERMUTATIONS = 20
# A test has little power if less than this share of the labels' variation can be permuted.
_LEAST_FREE_SHARE = 0.2
_MOST_NAMED = 5
# A correlation counts as real if it exceeds this many standard errors.
_SURE = 2.5
_EQUAL_SIZES = "Keep the same number of rows from each group, or one mean row, and all can trade."


def exchange_caution(
    problem: Problem, layout: Layout, exchange: Exchange, permute: str, groups: Any
) -> str | None:
    """Return a warning if permuting leaves the labels nearly or wholly unchanged, or else None."""
    scheme, count = layout.scheme(permute), exchange.count(_ENOUGH_PERMUTATIONS - 1)
    is_ordered = not is_classifier(problem.estimator)
    if scheme == "between_groups":
        free = layout.exchange(scheme, by_size=False)
        if count == 1 and free.count(1) is None:
            return (
                "Only groups of like size may trade labels, and here a group's size gives its "
                f"label away. No exchange changes y, so this p-value says nothing. {_EQUAL_SIZES}"
            )
        kept, whole = (_variation(way, is_ordered) for way in (exchange, free))
        if kept < _LEAST_FREE_SHARE * whole or (
            count and free.count(_ENOUGH_PERMUTATIONS - 1) is None
        ):
            least = f", so p cannot be under {1 / count:.2g}" if count else ""
            return (
                "Only groups of like size may trade labels, and few of those differ in "
                f"label{least}. The test may miss even a strong effect. {_EQUAL_SIZES}"
            )
    if count == 1:
        return (
            f"No exchange of labels {SCHEMES[scheme]} changes y, so this p-value says nothing. "
            "Check `permute`, and that no block or group has a single value of y by design."
        )
    if scheme == "within_groups" and permute == "auto":
        kept, whole = (_variation(way, is_ordered) for way in (exchange, layout.exchange("rows")))
        if kept < _LEAST_FREE_SHARE * whole:
            return _nearly_constant(layout, groups)
    return None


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


def time_cautions(structure: Structure, exchange: Exchange, folds: Folds) -> Iterator[str]:
    """Warn of folds that train on the future, and of labels that are correlated in time.

    Permuting single rows is valid only if the labels of nearby times are independent.
    """
    if structure.time is None or structure.groups is not None:
        return
    if any(structure.trains_on_the_future(*pair) for pair in folds.pairs()):
        yield "Some folds train on rows later than their test rows. Use GroupTimeSeriesSplit."
    labels, blocks = exchange.labels, exchange.segments
    ranks = labels.spread(labels.counts.cumsum() - labels.counts / 2)
    codes = np.zeros(len(ranks), int) if blocks is None else blocks.codes()
    ranks -= (np.bincount(codes, ranks) / np.bincount(codes))[codes]
    ranks = ranks[np.argsort(structure.time_codes, kind="stable")]
    if ranks[1:] @ ranks[:-1] > _SURE * (ranks @ ranks) / np.sqrt(len(ranks)):
        yield (
            "Rows that are close in time have similar labels, but single rows were exchanged, so "
            "the p-value may be far too small. Pass the periods as `blocks` to exchange labels "
            "within them, or as `groups` if each period has one label."
        )


def _nearly_constant(layout: Layout, groups: Any) -> str:
    assert layout.groups is not None
    is_mixed = np.diff(crosstab(layout.groups, layout.labels, compiled=False).starts) > 1
    rows = layout.groups.first_rows()[is_mixed]
    names = ", ".join(map(repr, on_host(sample_of(groups, rows[:_MOST_NAMED])).tolist()))
    names += " and others" * (len(rows) > _MOST_NAMED)
    return (
        f"y differs far more between groups than within them, but it varies within {len(rows):,} "
        f"of the {len(is_mixed):,} groups ({names}), so only labels inside those were exchanged. "
        "This p-value says nothing of an effect between groups. To test that, pass a y with one "
        "label a "
        'group, and permute="between_groups". Pass permute="within_groups" if this test is meant.'
    )


def _variation(exchange: Exchange, is_ordered: bool) -> float:
    """Measure how much the labels vary within the segments.

    The measure is the sum of squares of the ranks for ordered labels, and Gini impurity otherwise.
    """
    labels = exchange.labels
    segments = exchange.segments or encode(
        np.zeros(len(labels.slots), int), "blocks", compiled=False
    )
    if is_ordered:
        ranks, codes = labels.spread(labels.counts.cumsum() - labels.counts / 2), segments.codes()
        return float(np.sum((ranks - (np.bincount(codes, ranks) / segments.counts)[codes]) ** 2))
    table = crosstab(segments, labels, compiled=False)
    squares = np.add.reduceat(table.counts.astype(float) ** 2, table.starts[:-1])
    return float(np.sum(segments.counts - squares / segments.counts))
