"""Read the user's features, or what real steps made of them, as a table that solvers can take."""

from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array

import fastcv_kernels as kernels
from fastcv import threads
from fastcv._compat.estimators import get_feature_names
from fastcv._compat.inputs import is_plain_array
from fastcv.models.data import UnsupportedError
from fastcv.models.features import REPAYS_A_KERNEL, read_only
from fastcv_kernels import Array


def read_table(
    X: Any, *, has_gaps: bool = False, keeps_type: bool = False, takes_sparse: bool = False
) -> tuple[Any, Any]:
    """X as float64 unless it `keeps_type`, and its type. It is finite, or with `has_gaps` NaN."""
    if issparse(X):
        if takes_sparse:
            return _read_sparse(X.tocsr())
        raise UnsupportedError(
            "This solver needs dense X; X.toarray() gives that, if it fits in memory."
        )
    given = X if is_plain_array(X, "biuf", 2) else _converted(X)
    if given.dtype.kind not in "biu" and given.dtype not in (np.float32, np.float64):
        raise UnsupportedError(
            f"X holds {given.dtype}. The solvers take integers, float32 and float64."
        )
    table = given if keeps_type else given.astype(np.float64, copy=False)
    magnitudes = magnitudes_of(table, has_gaps=has_gaps)
    check_sizes(magnitudes)
    if given.dtype.kind in "iu" and magnitudes.max() >= 2**63:  # It could not be cast back.
        raise UnsupportedError("X has integers of about 2**63 in size. Convert it to float64.")
    return table, given.dtype


def _converted(X: Any) -> Any:
    try:
        get_feature_names(X)
        return check_array(X, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise UnsupportedError(
            f"The solvers need X to be a table of finite numbers: {cause}"
        ) from None


def _read_sparse(X: Any) -> tuple[Any, Any]:
    """Each row's entries keep their order, which is the order of the real estimator's sums."""
    if X.ndim != 2 or 0 in X.shape or X.indices.dtype != np.int32:
        raise UnsupportedError("The solvers need a sparse X to be a table with 32-bit indices.")
    dtype = read_table(np.append(X.data, X.dtype.type(0))[:, np.newaxis])[1]
    if dtype == np.float32 and not X.has_canonical_format:
        raise UnsupportedError(
            "In float32, the solvers need X.sum_duplicates() to be called first."
        )
    return X if dtype == np.float64 else X.copy().astype(np.float64), dtype


def is_by_column(table: Array) -> bool:
    return not issparse(table) and table.strides[0] < table.strides[1]


def check_sizes(magnitudes: Array) -> None:
    """Decline columns whose squares would not be safe, given their largest magnitudes."""
    if not np.isfinite(magnitudes).all():
        raise UnsupportedError(
            "The solvers need X to be a table of finite numbers, and it has NaN or infinity."
        )
    if not np.all((magnitudes == 0) | ((magnitudes > 1e-100) & (magnitudes < 1e100))):
        raise UnsupportedError(
            "A column of X or y is above 1e100 or below 1e-100 in size. Rescale it."
        )


def magnitudes_of(table: Array, *, has_gaps: bool) -> Array:
    """The largest magnitude in each column. It is NaN where there is one, unless `has_gaps`."""
    if has_gaps or table.dtype != np.float64 or table.size < REPAYS_A_KERNEL:
        folds = (np.fmin, np.fmax) if has_gaps else (np.minimum, np.maximum)
        extremes = np.array([fold.reduce(table, axis=0, initial=0) for fold in folds], np.float64)
        return np.abs(extremes).max(axis=0)  # type: ignore[no-any-return, unused-ignore]

    def scan(rows: slice) -> Array:
        out = np.zeros(table.shape[1], np.int64)
        kernels.features.largest(read_only(table).view(np.int64), rows.start, rows.stop, out)
        return out

    return np.max(threads.each(scan, threads.row_chunks(len(table))), axis=0).view(np.float64)  # type: ignore[no-any-return, unused-ignore]
