"""What the real estimator's methods would give, from a solver's values."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

import fastcv_kernels as kernels
from fastcv.data.folds import RowSets
from fastcv.engine import float32
from fastcv.engine.families import Family
from fastcv.models.responses import Probabilities, ResponseMap
from fastcv.models.solver import Predictions
from fastcv_kernels import Array

# A decision counts as tied within this many times the bound on its own error, or on the norm of
# its fold's errors, which has less of a safety factor.
_TIE_OF_EACH, _TIE = 2, 8


@dataclass(frozen=True)
class Outputs:
    """Predictions for some sets of rows.

    Attributes
    ----------
    known : bool[permutations, folds, classes], or None for a regressor
        The classes that each fit has seen.
    narrowing
        The family's factor for float32, which the error bound already includes. Ties are judged
        without it, since the contract lets a decision that float32 cannot settle go either way.
        Decisions that float32 would round to the same value do count as ties.
    """

    predicted: Predictions
    response_map: ResponseMap
    sets: RowSets
    known: Array | None
    narrowing: float = field(default=1, kw_only=True)

    @staticmethod
    def by(family: Family, predicted: Predictions, sets: RowSets, known: Array | None) -> "Outputs":
        """Build the outputs for a family's predictions.

        A fit falls back to the real estimator if float32 could move it by more than the tolerance.
        """
        response_map = family.spec.model.response_map
        if not family.is_narrow:
            return Outputs(predicted, response_map, sets, known)
        values, classifies = predicted.values, known is not None
        error_bound = family.narrowing * predicted.error_bound
        spread = response_map.spread(sets.sizes[..., np.newaxis], classifies=classifies)
        error_bound[~(error_bound <= spread * float32.allowed_error(values, classifies))] = np.inf
        widened = Predictions(values, error_bound)
        return Outputs(widened, response_map, sets, known, narrowing=family.narrowing)

    @cached_property
    def ties(self) -> Array:
        """How close two decisions of each fold may be before their order is in doubt."""
        return self._ties(self.predicted.error_bound) + self._resolution

    @cached_property
    def classes(self) -> tuple[Array, Array]:
        """The predicted classes [permutations, m], and which folds have no near tie."""
        assert self.known is not None
        predicted = self.predicted
        values, error_bound = self.response_map.deciding(predicted.values, predicted.error_bound)
        codes, gaps = np.empty(values.shape[::2], np.int32), np.empty(self.known.shape[:2])
        if self.known.shape[2] == 2:
            kernels.decisions.by_sign(values, self.sets.bounds, codes, gaps)
        else:
            kernels.decisions.by_largest(values, self.sets.bounds, self.known, codes, gaps)
        ties = self._ties(error_bound)
        return codes, (gaps > ties + self._resolution) | (ties == 0)

    @cached_property
    def probabilities(self) -> Probabilities:
        """The class probabilities. With no finite error bound they are arbitrary, but not NaN."""
        values, error_bound = self.predicted.values, self.predicted.error_bound.max(axis=2)
        sizes = np.broadcast_to(self.sets.sizes, error_bound.shape).ravel()
        errors = error_bound.ravel().repeat(sizes).reshape(len(values), 1, -1)
        found = self.response_map.probabilities(np.where(np.isfinite(errors), values, 0.0), errors)
        if self.narrowing == 1:
            return found
        # In float32 a probability near 0 or 1 is rounded or clipped, which its logarithm magnifies.
        # Normalising in log space adds one rounding of a decision's size. A measured error bound
        # has no room to spare for that, but it covers two such roundings.
        return found._replace(errors=found.errors + float32.STEP + found.values * errors / 2)

    @cached_property
    def _resolution(self) -> Array | float:
        """The difference below which float32 would round decisions of this size to one value."""
        if self.narrowing == 1:
            return 0.0
        sizes = np.fmax.reduce(np.abs(self.predicted.values), axis=(1, 2), initial=0)
        return float32.STEP * sizes[:, np.newaxis]  # type: ignore[no-any-return]

    def _ties(self, error_bound: Array) -> Array:
        assert self.known is not None
        factor = _TIE_OF_EACH if self.response_map.bounds_each else _TIE
        ties: Array = factor * error_bound.max(axis=2) / self.narrowing
        # With fewer classes than this, scikit-learn treats the problem as one of another kind.
        ties[self.known.sum(axis=2) < min(3, self.known.shape[2])] = np.inf
        return ties
