"""Permutations that keep the labels' relation to the confounds, and break only that to X.

A numeric y keeps the part that the confounds explain, and the rest is permuted (Freedman and Lane,
1983). Classes are permuted with the odds that a model of them gives (Berrett, Wang, Barber and
Samworth, 2020).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

import fastcv_kernels as kernels
from fastcv.data.confounds import Confounds, means_by
from fastcv.data.labels import encode
from fastcv.engine.permutations import Source
from fastcv.permutation.exchanges import Exchange, FamilyExchange
from fastcv.permutation.schemes import Layout
from fastcv_kernels import Array

# A permutation proposes this many swaps for each unit.
_SWEEPS = 50
# The model of the classes is fitted on so many pairs for each unit, within these limits.
_PAIRS_EACH, _FEWEST_PAIRS, _MOST_PAIRS = 20, 20_000, 200_000
# This penalty, for each unit, only keeps the coefficients finite where the classes are separable.
_PENALTY = 1e-3
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True, kw_only=True)
class ConditionalExchange(Exchange):
    """Draws the permutations of `plain` with the odds that `logits` [units, classes] give them."""

    plain: Exchange
    logits: Array

    def count(self, most: int) -> None:
        """The permutations are not equally likely, so a list of them would give no exact test."""

    def drawn(self, seed: int) -> Source:
        return self.by_row(_Conditional(self, np.random.RandomState(seed)))

    @property
    def reach(self) -> Array:
        return self.plain.reach


def conditional(exchange: Exchange, confounds: Confounds) -> ConditionalExchange:
    """The exchange for classes."""
    columns = confounds.columns
    if exchange.groups is not None:
        columns = means_by(exchange.groups.codes(), columns)[exchange.units]
    codes, units = exchange.labels.codes(), np.arange(len(columns))
    if isinstance(exchange, FamilyExchange):
        # Relatives share more than their confounds, so the slopes inside families and between them
        # differ.
        families = exchange.segments.codes()
        means = means_by(families, columns)
        logits = (columns - means) @ _slopes(columns, _counts(units, codes), families)
        of_families = means[exchange.segments.first_rows()], _counts(families, codes)
        logits += means @ _slopes(*of_families, exchange.between.reach)
    else:
        logits = columns @ _slopes(columns, _counts(units, codes), exchange.reach)
    parts = exchange.labels, exchange.segments, exchange.groups, exchange.compiled
    return ConditionalExchange(*parts, plain=exchange, logits=logits)


def of_residuals(
    layout: Layout, scheme: str, confounds: Confounds, values: Array
) -> tuple[Exchange, Confounds]:
    """The exchange for a numeric y, given as values[outputs, n], and what it leaves in place.

    The slopes are those inside the sets in which labels move, since only those are permuted.
    """
    exchange = layout.exchange(scheme)
    assert confounds.of_targets is not None
    table = np.hstack([confounds.of_targets, values.T])[exchange.units]
    columns, targets = np.split(table - means_by(exchange.reach, table), [-len(values)], axis=1)
    columns[:, np.abs(columns).max(axis=0) < _NEGLIGIBLE] = 0
    slopes = np.linalg.lstsq(columns, targets, rcond=_NEGLIGIBLE)[0]
    if np.ptp(targets) and np.abs(targets - columns @ slopes).max() < _NEGLIGIBLE * np.ptp(targets):
        raise ValueError(
            "Among the rows that may exchange labels, the confounds explain all of y, which leaves "
            "nothing to permute. Use fewer confounds, or larger blocks."
        )
    # No matrix product is used, so that equal rows get equal bits.
    explained = (confounds.of_targets[:, :, np.newaxis] * slopes).sum(axis=1).T
    labels = encode((values - explained).T, "y", compiled=layout.compiled)
    return replace(layout, labels=labels).exchange(scheme), replace(confounds, explained=explained)


def _counts(units: Array, codes: Array) -> Any:
    """How many rows of each class each unit has."""
    return csr_array((np.ones(len(codes)), (units, codes)))


def _slopes(columns: Array, counts: Any, segments: Array) -> Array:
    """Fit a multinomial logistic model that has an intercept for each segment.

    Given the labels of two units of one segment, the odds of which has which do not depend on the
    intercepts. So the fit is on random such pairs, and small segments do not bias it.
    """
    rng, (n_units, n_classes) = np.random.RandomState(0), counts.shape
    n_pairs = min(max(_PAIRS_EACH * n_units, _FEWEST_PAIRS), _MOST_PAIRS)
    one, sizes = rng.randint(n_units, size=n_pairs), np.bincount(segments)
    members = np.argsort(segments, kind="stable")
    other = members[(sizes.cumsum() - sizes)[segments[one]] + rng.randint(sizes[segments[one]])]
    classes = counts[one] - counts[other]
    differ = np.flatnonzero(np.diff(classes.indptr))
    classes, gaps = classes[differ], columns[one[differ]] - columns[other[differ]]
    weight = n_units / n_pairs

    def loss(flat: Array) -> tuple[float, Array]:
        slopes = flat.reshape(n_classes, -1)
        margins = np.einsum("ij,ij->i", classes @ slopes, gaps)
        gradient = -weight * (classes.T @ (expit(-margins)[:, np.newaxis] * gaps))
        value = -weight * log_expit(margins).sum() + _PENALTY * flat @ flat / 2
        return value, gradient.ravel() + _PENALTY * flat

    found = minimize(loss, np.zeros(n_classes * columns.shape[1]), method="L-BFGS-B", jac=True)
    return found.x.reshape(n_classes, -1).T  # type: ignore[no-any-return]


class _Conditional:
    """Every permutation walks from one hub, which was itself reached from the observed labels.

    The chain is reversible, so the observed labels are then exchangeable with the permutations,
    however well it has mixed (Besag and Clifford, 1989).
    """

    def __init__(self, exchange: ConditionalExchange, rng: np.random.RandomState) -> None:
        self.rng, self._moves = rng, exchange.plain.swaps()
        self._model = np.ascontiguousarray(exchange.logits), exchange.labels.codes()
        self._hub = np.arange(len(exchange.logits), dtype=np.uint32)[np.newaxis]
        self._hub = self.draw(1)()

    def draw(self, count: int) -> Callable[[], Array]:
        seeds = self.rng.randint(2**64, size=count, dtype=np.uint64)

        def finish() -> Array:
            out, n_steps = self._hub.repeat(count, axis=0), _SWEEPS * len(self._moves[1])
            kernels.conditional.walk(self._model, self._moves, seeds, n_steps, out)
            return out

        return finish
