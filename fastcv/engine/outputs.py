"""What the real estimator's methods would give, from a solver's values."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import fastcv_kernels as kernels
from fastcv.engine import float32
from fastcv.engine.routes import Family
from fastcv.rowsets import RowSets
from fastcv.solvers import Link, Predictions, Probabilities
from fastcv_kernels import Array

# A decision counts as tied within this many times the bound on its own error, or on the norm of
# its fold's errors, which has less of a safety factor.
_TIE_OF_EACH, _TIE = 2, 8


@dataclass(frozen=True)
class Outputs:
    """Predictions for some sets of rows.

    Attributes
    ----------
    known : bool[labellings, folds, classes], or None for a regressor
        The classes that each fit has seen.
    narrowing
        That of the `Family`, which the slack includes. Ties are judged without it, since the
        contract lets a decision that float32 cannot settle go either way.
    """

    predicted: Predictions
    link: Link
    sets: RowSets
    known: Array | None
    narrowing: float = field(default=1, kw_only=True)

    @staticmethod
    def by(family: Family, predicted: Predictions, sets: RowSets, known: Array | None) -> "Outputs":
        """A family's. A fit is handed back if float32 could move it by over the tolerance."""
        link = family.models[0].link
        if not family.is_narrow:
            return Outputs(predicted, link, sets, known)
        values, slack, classifies = (
            predicted.values,
            family.narrowing * predicted.slack,
            known is not None,
        )
        spread = link.spread(sets.sizes[..., np.newaxis], classifies=classifies)
        slack[~(slack <= spread * float32.allowed_error(values, classifies))] = np.inf
        return Outputs(Predictions(values, slack), link, sets, known, narrowing=family.narrowing)

    @property
    def ties(self) -> Array:
        """How close two decisions of each fold may be before their order is in doubt."""
        return self._ties(self.predicted.slack)

    @cached_property
    def classes(self) -> tuple[Array, Array]:
        """The predicted classes [labellings, m], and which folds have no decision near a tie."""
        assert self.known is not None
        values, slack = self.link.deciding(self.predicted.values, self.predicted.slack)
        codes, gaps = np.empty(values.shape[::2], np.int32), np.empty(self.known.shape[:2])
        if self.known.shape[2] == 2:
            kernels.decisions.by_sign(values, self.sets.bounds, codes, gaps)
        else:
            kernels.decisions.by_largest(values, self.sets.bounds, self.known, codes, gaps)
        ties = self._ties(slack)
        return codes, (gaps > ties) | (ties == 0)

    @cached_property
    def probabilities(self) -> Probabilities:
        """Those of a fit with no finite slack are arbitrary, but not NaN."""
        values, slack = self.predicted.values, self.predicted.slack.max(axis=2)
        sizes = np.broadcast_to(self.sets.sizes, slack.shape).ravel()
        errors = slack.ravel().repeat(sizes).reshape(len(values), 1, -1)
        return self.link.probabilities(np.where(np.isfinite(errors), values, 0.0), errors)

    def _ties(self, slack: Array) -> Array:
        assert self.known is not None
        ties: Array = (_TIE_OF_EACH if self.link.bounds_each else _TIE) * slack.max(axis=2)
        ties /= self.narrowing
        # With fewer classes than this, scikit-learn treats the problem as one of another kind.
        ties[self.known.sum(axis=2) < min(3, self.known.shape[2])] = np.inf
        return ties
