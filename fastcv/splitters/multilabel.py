"""K-fold splitting that keeps the proportion of each label of a multilabel target."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, indexable

import fastcv_kernels as kernels
from fastcv._compat import model_selection
from fastcv.config import use_kernels
from fastcv.splitters import arguments
from fastcv.splitters.partition import Pair, generator_of, index_pairs
from fastcv_kernels import Array

# The time that uncompiled Python takes to try one label of one row in one fold.
_TRIAL_SECONDS = 5e-7
_WANTED = (
    "y must have a column of 0 and 1 for each label, which MultiLabelBinarizer makes from lists of "
    "labels. For one class a row, use StratifiedKFold."
)


class MultilabelStratifiedKFold(model_selection.BaseCrossValidator):
    """Cut the rows into `n_splits` folds that each hold about the same share of every label.

    This is iterative stratification (Sechidis, Tsoumakas and Vlahavas, 2011): the label with the
    fewest unassigned rows is distributed first. If several folds need that label equally, a row
    goes to the fold that is furthest short of the row's other labels, and of rows in general.

    Parameters
    ----------
    n_splits : int, default=5
    shuffle : bool, default=False
        Whether the rows are assigned in random order.
    random_state : int, RandomState or None, default=None
        The seed for `shuffle`. Only an integer gives the same folds at every call.

    Examples
    --------
    >>> from fastcv import MultilabelStratifiedKFold
    >>> y = [[1, 0], [1, 0], [0, 1], [0, 1], [1, 1], [1, 1]]
    >>> [test.tolist() for train, test in MultilabelStratifiedKFold(2).split(y, y)]
    [[0, 2, 4], [1, 3, 5]]
    """

    def __init__(
        self, n_splits: int = 5, *, shuffle: bool = False, random_state: Any = None
    ) -> None:
        self.n_splits = arguments.count("n_splits", n_splits, 2)
        self.shuffle = arguments.shuffling(shuffle, random_state)
        self.random_state = random_state

    def split(self, X: Any, y: Any, groups: Any = None) -> Iterator[Pair]:
        """Yield the training and the test rows of each fold.

        `y` is dense or sparse, with a column of 0 and 1 for each label. `groups` is ignored.
        """
        if groups is not None:
            message = f"The groups parameter is ignored by {type(self).__name__}"
            warnings.warn(message, UserWarning, stacklevel=2)
        return self._pairs(X, y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """The number of folds."""
        return self.n_splits

    def _pairs(self, X: Any, y: Any, groups: Any) -> Iterator[Pair]:
        indexable(X, y, groups)
        table = _read_indicators(y)
        n_rows, n_labels = table.shape
        arguments.refuse_fewer(n_rows, "rows", self.n_splits)
        rng = generator_of(self)
        order = slice(None) if rng is None else rng.permutation(n_rows)
        table = table if rng is None else table[order]
        compiled = use_kernels(_TRIAL_SECONDS * (table.nnz + n_rows) * self.n_splits)
        dealt = np.full(n_rows, -1, np.int32)
        loads = np.zeros((n_labels + 1, self.n_splits), np.int64)
        stratify = kernels.runnable(kernels.multilabel.stratify, compiled=compiled)
        stratify(_lists(table), _lists(table.tocsc()), loads, dealt)
        ids = np.empty_like(dealt)
        ids[order] = dealt
        yield from index_pairs(ids, self.n_splits, compiled=compiled)


def _lists(table: sparse.csr_array | sparse.csc_array) -> tuple[Array, Array]:
    return table.indptr.astype(np.uint64), table.indices.astype(np.uint32)


def _read_indicators(y: Any) -> sparse.csr_array:
    """The positions of the ones in `y`, as a CSR array."""
    if y is None:
        raise ValueError(f"y is None. {_WANTED}")
    try:
        y = np.asarray(y) if isinstance(y, np.matrix) else y
        y = check_array(y, input_name="y", accept_sparse="csr", copy=sparse.issparse(y))
    except ValueError as error:
        raise ValueError(f"{_WANTED} {str(error).splitlines()[0]}") from None
    if sparse.issparse(y):
        y.sum_duplicates()
        y.eliminate_zeros()
        values, labels, starts = y.data, y.indices, y.indptr
    else:
        cells = np.flatnonzero(y != 0)
        rows = cells // y.shape[1]
        values, labels = y.ravel().take(cells), (cells - rows * y.shape[1]).astype(np.int32)
        starts = np.append(0, np.bincount(rows, minlength=len(y)).cumsum())
    if (others := values[values != 1]).size:
        raise ValueError(f"y holds {others[0]}. {_WANTED}")
    return sparse.csr_array((np.ones(len(labels), bool), labels, starts), y.shape)
