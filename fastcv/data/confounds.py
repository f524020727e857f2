"""Read a table of confounds, and regress them out of features and targets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_into_series, is_pandas_dataframe
from scipy.sparse import csr_array, issparse
from sklearn.utils import check_array

from fastcv._compat.inputs import is_foreign_array, on_host
from fastcv.data.folds import Batch, RowSets
from fastcv.data.labels import Labels, encode
from fastcv.data.targets import read_numbers
from fastcv_kernels import Array

# Whatever is smaller than this share of its source is taken to be rounding error.
_NEGLIGIBLE = 1e-10


@dataclass(frozen=True)
class Confounds:
    """Confounds as numbers, with a column for each level of a category.

    Attributes
    ----------
    columns : float64[n, q]
        What is regressed out of the features.
    of_targets : float64[n, r] or None
        What is regressed out of y, or None if y holds classes.
    explained : float64[outputs, n] or None
        The part of y that stays with its row when the rest of y is permuted.
    """

    names: tuple[str, ...]
    columns: Array
    of_targets: Array | None = None
    explained: Array | None = None

    @classmethod
    def of(cls, table: Any, y: Any, groups: Labels | None, *, has_classes: bool) -> "Confounds":
        """Where each group has one y, that y is held against the group's mean confounds."""
        names, parts = [], [np.empty((n_rows := len(y), 0))]
        for name, column in _named_columns(table):
            if len(column) != n_rows:
                raise ValueError(
                    f"confounds has {len(column):,} rows, but X has {n_rows:,}. Give several "
                    "columns as a table, or as a dict from names to columns."
                )
            names.append(str(name))
            parts.append(_as_numbers(column, f"The confound {name!r}"))
        if not names:
            raise ValueError("confounds has no column.")
        columns = np.hstack(parts)
        if has_classes:
            if np.shape(y)[1:] not in ((), (1,)):
                raise ValueError("With confounds, a classifier needs y to be one column.")
            return cls(tuple(names), columns)
        if (values := read_numbers(y)) is None:
            raise ValueError(
                "With confounds, y must be classes for a classifier, or finite numbers."
            )
        of_targets = columns
        if groups is not None and (values == values[:, groups.spread(groups.first_rows())]).all():
            of_targets = means_by(groups.codes(), columns)
            differs = np.abs(of_targets - columns).max(axis=0) > _NEGLIGIBLE
            columns = np.hstack([columns, of_targets[:, differs]])
        found = cls(tuple(names), columns, of_targets)
        left = found.from_targets(values, np.arange(n_rows))
        if (np.ptp(left, axis=1) <= _NEGLIGIBLE * np.ptp(values, axis=1)).any():
            raise ValueError(
                "The confounds explain all of y, which leaves nothing for X to predict."
            )
        return found

    def require_rows(self, n_train: int) -> None:
        """Raise unless so many training rows leave something over after the regression."""
        if (rank := np.linalg.matrix_rank(self.columns - self.columns[0])) + 2 > n_train:
            raise ValueError(
                f"The confounds have {rank:,} independent columns, counting each category's "
                f"levels, but a fold trains on only {n_train:,} rows."
            )

    def from_features(self, X: Any, train: Array) -> Any:
        """X less its regression on the confounds in the `train` rows, in the same container.

        X may also be several tables of all the rows, one above the other. No bit of a column
        depends on the other columns, so a searchlight gives what its columns give alone.
        """
        centred, inverse = _regression(self.columns, train)
        tables = np.asarray(X, np.float64).reshape(-1, len(centred), np.shape(X)[1])
        left = np.ascontiguousarray(tables.transpose(1, 0, 2)).reshape(len(centred), -1)
        left = left - left[train[0]]
        left -= _product(np.full((1, len(train)), 1 / len(train)), left[train])
        trained = left[train]
        left -= _product(centred, _product(inverse, trained))
        # A scaler would blow up the rounding errors that are left of a column that is a confound.
        left *= np.abs(left[train]).max(axis=0) > _NEGLIGIBLE * np.abs(trained).max(axis=0)
        left = left.reshape(len(centred), len(tables), -1).transpose(1, 0, 2)
        return _like(X, left.reshape(np.shape(X)))

    def from_targets(self, values: Array, train: Array) -> Array:
        """The same for values[..., n]. No bit depends on how many are given at once."""
        assert self.of_targets is not None
        centred, inverse = _regression(self.of_targets, train)
        trained = np.ascontiguousarray(values[..., train])
        means = trained.mean(axis=-1, keepdims=True)
        left, trained = values - means, trained - means
        for column, weights in zip(centred.T, inverse, strict=True):
            left -= (trained * weights).sum(axis=-1, keepdims=True) * column
        return left  # type: ignore[no-any-return]

    def from_y(self, y: Any, train: Array) -> Any:
        """As `from_targets`, for the user's y. Classes stay as they are."""
        if self.of_targets is None:
            return y
        values = np.asarray(y, np.float64).reshape(len(self.columns), -1).T
        return _like(y, self.from_targets(values, train).T.reshape(np.shape(y)))

    def permuted(self, values: Array, y_index: Array) -> Array:
        """values[outputs, n] with their residuals permuted, as [permutations, outputs, n].

        This is Freedman and Lane's (1983) scheme.
        """
        moved = values[:, y_index].transpose(1, 0, 2)
        if self.explained is None:
            return moved
        return moved + (self.explained - self.explained[:, y_index].transpose(1, 0, 2))  # type: ignore[no-any-return]

    def permuted_y(self, y: Any, order: Array) -> Any:
        values = np.asarray(y, np.float64).reshape(len(order), -1).T
        return _like(y, self.permuted(values, order[np.newaxis])[0].T.reshape(np.shape(y)))

    def tested_targets(self, values: Array, batch: Batch, sets: RowSets) -> Array:
        """The targets of each fit's test rows, as [permutations, outputs, m].

        `sets` may have several sets for each of the batch's folds.
        """
        out = np.empty((len(batch), len(values), sets.rows.shape[1]))
        each = sets.sizes.shape[1] // batch.folds.n_folds
        for chosen, first, fold, folds in batch.fits():
            left = self.permuted(values, batch.y_index[chosen])
            span = slice(*sets.bounds[first, [fold * each, (fold + 1) * each]])
            left = self.from_targets(left, folds.training_rows(fold))
            out[chosen, :, span] = left[..., sets.rows[first, span]]
        return out


def as_features(X: Any) -> Any:
    """X as float64, in the container that `Confounds.from_features` would give."""
    try:
        if issparse(X):
            raise ValueError("it is sparse, and would become dense")
        values = check_array(on_host(X) if is_foreign_array(X) else X, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(
            "Confounds can be regressed only out of a dense table of numbers with no missing "
            f"value. Encode or impute X first. The fault: {str(error).splitlines()[0]}"
        ) from None
    return _like(X, values)


def means_by(codes: Array, columns: Array) -> Array:
    """Replace each row of `columns` by the mean of the rows that have the same code."""
    sums = np.zeros((codes.max() + 1, columns.shape[1]))
    np.add.at(sums, codes, columns)
    return (sums / np.maximum(np.bincount(codes), 1)[:, np.newaxis])[codes]


def _regression(columns: Array, train: Array) -> tuple[Array, Array]:
    """The columns centred on the training rows, and the map from those rows to coefficients."""
    centred = columns - columns[train[0]]  # This makes a constant column exactly zero.
    centred -= centred[train].mean(axis=0)
    return centred, np.linalg.pinv(centred[train], _NEGLIGIBLE)


def _product(left: Array, right: Array) -> Array:
    """SciPy's sparse product adds its terms in one fixed order, which BLAS does not."""
    n_rows, n_columns = left.shape
    pattern = np.tile(np.arange(n_columns), n_rows), n_columns * np.arange(n_rows + 1)
    return csr_array((left.ravel(), *pattern), shape=left.shape) @ right  # type: ignore[no-any-return]


def _is_categorical(column: Any) -> bool:
    if is_into_series(column):
        return isinstance(nw.from_native(column, series_only=True).dtype, nw.Categorical | nw.Enum)
    return hasattr(column, "categories") or hasattr(column, "dictionary")


def _like(given: Any, values: Array) -> Any:
    if is_pandas_dataframe(given):
        return type(given)(values, given.index, given.columns)
    if is_into_dataframe(given):
        frame = nw.from_native(given, eager_only=True)
        return nw.from_numpy(values, frame.columns, backend=frame.implementation).to_native()
    if hasattr(given, "set_axis"):
        return type(given)(values, given.index, name=given.name)
    return np.ascontiguousarray(values)


def _named_columns(table: Any) -> Iterator[tuple[Any, Any]]:
    if is_into_dataframe(table):
        columns = nw.from_native(table, eager_only=True).iter_columns()
        yield from ((column.name, column.to_native()) for column in columns)
    elif isinstance(table, Mapping):
        yield from table.items()
    elif is_into_series(table) or _is_categorical(table):
        yield getattr(table, "name", None) or 0, table
    elif isinstance(table, np.ndarray) and table.dtype.names:
        yield from ((name, table[name]) for name in table.dtype.names)
    else:
        values = np.array(table, object) if isinstance(table, list | tuple) else on_host(table)
        if values.ndim not in (1, 2):
            raise ValueError("confounds must be a column or a table, with a row for each row of X.")
        yield from enumerate(values.reshape(len(values), -1).T)


def _as_numbers(column: Any, name: str) -> Array:
    """Numbers and times become one standardised column, and categories one column a level."""
    labels = encode(column, name, compiled=False)  # It refuses missing values.
    kind = nw.from_native(column, series_only=True).dtype if is_into_series(column) else None
    values = np.asarray(column)
    if kind is not None and kind.is_temporal():
        values = nw.from_native(column, series_only=True).to_numpy()
    if values.dtype.kind == "O" and all(isinstance(value, Real) for value in values):
        values = values.astype(np.float64)
    if values.dtype.kind in "iufmM" and not _is_categorical(column):
        numbers = values.astype(np.float64)
        if not np.isfinite(numbers).all():
            raise ValueError(f"{name} has infinite values.")
        numbers = numbers - numbers[0]
        return ((numbers - numbers.mean()) / (numbers.std() or 1))[:, np.newaxis]  # type: ignore[no-any-return]
    if 2 * labels.n_labels > len(values) > 2:
        raise ValueError(
            f"{name} is a category with {labels.n_labels:,} levels in {len(values):,} rows. If it "
            "holds numbers or dates as text, convert it."
        )
    return np.equal.outer(labels.codes(), np.arange(labels.n_labels)).astype(np.float64)
