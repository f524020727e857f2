"""Sums over sets of rows, and from them a fit's normal equations."""

from dataclasses import dataclass

import numpy as np

from fastcv.models.linear.design import Design, Moments
from fastcv_kernels import Array

# Subtracting the test rows from a column's sums may lose at most this factor of precision.
_MOST_CANCELLATION = 100


@dataclass(frozen=True)
class Sums:
    """Z'Z and y'Z over a set of rows, and the number of those rows in each class.

    `layers` is [1 + classes, p + 1 + outputs, p + 1], and each layer holds Z'Z stacked above y'Z.
    The first layer is unweighted. If there are weights, each class also has a layer that sums its
    rows under their sample weights. The classes are kept apart because a class weight may change
    from fit to fit.
    """

    layers: Array
    counts: Array

    @classmethod
    def over(cls, design: Design, targets: Array, rows: Array) -> "Sums":
        weights, q = design.weights, design.p + 1
        n_classes = weights.n_classes if weights else 0
        layers, counts = np.zeros((1 + n_classes, q + len(targets), q)), np.zeros(n_classes)
        for part, Z in design.features.pieces(rows):
            y = targets.take(rows[part], axis=1)
            _add(layers[0], Z, y)
            if weights:
                roots, codes = np.sqrt(weights.rows[rows[part]]), weights.codes[rows[part]]
                Z *= roots[:, np.newaxis]
                y *= roots
                counts += (found := np.bincount(codes, minlength=n_classes))
                for code in np.flatnonzero(found):
                    in_class = slice(None) if n_classes == 1 else np.flatnonzero(codes == code)
                    _add(layers[1 + code], Z[in_class], y[:, in_class])
        return cls(layers, counts)

    @property
    def gram(self) -> Array:
        """The unweighted Z'Z."""
        return self.layers[0, : self.layers.shape[2]]

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.layers + other.layers, self.counts + other.counts)

    def __sub__(self, other: "Sums") -> "Sums":
        return Sums(self.layers - other.layers, self.counts - other.counts)


@dataclass(frozen=True)
class Training:
    """One fit's weighted Z'Z and y'Z, and each column's moments for the model and the scaler.

    Attributes
    ----------
    plain : float64[p + 1, p + 1]
        The unweighted Z'Z.
    heaviest : float
        A bound on the square root of a row's weight, and at least 1.
    """

    gram: Array
    by_output: Array
    plain: Array
    model: Moments
    scaler: Moments
    heaviest: float

    @classmethod
    def of(cls, design: Design, sums: Sums, rows: Array) -> "Training":
        """Build it from the sums over the training rows themselves."""
        constant = design.constant_in(rows, sums.gram[-1, :-1], sums.gram.diagonal()[:-1])
        return cls._from(design, sums, sums, constant)

    @classmethod
    def by_subtraction(cls, design: Design, whole: Sums, tested: Sums) -> "Training | None":
        """Subtract the test rows' sums from those of all rows. Return None if too much cancels."""
        training = cls._from(design, whole - tested, whole, whole.gram.diagonal()[:-1] == 0)
        for total, (sums, squares, before, _) in (training.model, training.scaler):
            if not np.all(before <= _MOST_CANCELLATION * (squares - sums * sums / total)):
                return None
        return training if _MOST_CANCELLATION * training.model.total > design.n else None

    @classmethod
    def _from(cls, design: Design, sums: Sums, whole: Sums, constant: Array) -> "Training":
        def moments(after: Array, before: Array) -> Moments:
            squares = after.diagonal()[:p], before.diagonal()[:p]
            return Moments(float(after[p, p]), np.array([after[p, :p], *squares, constant]))

        weights, p = design.weights, design.p
        table, heaviest = sums.layers[0], 1.0
        model = scaler = moments(table, whole.layers[0])
        if weights:
            factors = weights.factors(sums.counts)
            table, before = (np.tensordot(factors, each.layers[1:], 1) for each in (sums, whole))
            model, heaviest = moments(table, before), weights.heaviest(factors)
            if unit := weights.scaler_unit:
                scaler = moments(*(unit * each.layers[1:].sum(axis=0) for each in (sums, whole)))
        return cls(table[: p + 1], table[p + 1 :], sums.gram, model, scaler, heaviest)


def _add(layer: Array, Z: Array, y: Array) -> None:
    layer[: Z.shape[1]] += Z.T @ Z
    layer[Z.shape[1] :] += y @ Z
