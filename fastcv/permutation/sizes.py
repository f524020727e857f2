"""Which groups are alike enough in size to trade labels.

A score by row rewards the share of the rows that each class has. If a large group traded labels
with a small one, those shares would change, and wherever size goes with the label, as when ill
patients come more often, the real labels would stand out with no help from X.
"""

import numpy as np

from fastcv_kernels import Array

# Groups whose size is rare are put in pairs or, in a study of at most this many, in threes. Larger
# sets reject too often in simulations, and pairs leave a small study too few labellings.
_FEW_GROUPS = 24
# Labels with more values than this are taken to be ordered.
_MOST_CLASSES = 10
# Under this many standard deviations, size alone cannot give a p-value near 0.05.
_BY_CHANCE = 1.5


def size_classes(sizes: Array, blocks: Array) -> Array:
    """A number for each group. Equal numbers have the same block, and equal or adjacent sizes.

    The numbers depend on no label. A size that enough groups have is a class of its own.
    """
    least = 3 if len(sizes) <= _FEW_GROUPS else 2
    span = int(sizes.max()) + 1
    cells, of_group, counts = np.unique(
        blocks.astype(np.int64) * span + sizes, return_inverse=True, return_counts=True
    )
    is_first = (counts >= least) | (np.diff(cells // span, prepend=-1) > 0)
    held = least
    for place in np.flatnonzero(counts < least).tolist():
        is_first[place] |= held >= least or counts[place - 1] >= least
        held = counts[place] + (0 if is_first[place] else held)
    return is_first.cumsum()[of_group]


def without_telling_sizes(classes: Array, sizes: Array, labels: Array) -> Array:
    """Split the classes that mix the most unlike sizes, until size says nothing of the label.

    In a small block, such as a matched pair, the next size may be far away. The measure is the
    covariance of size and label within the classes. If that is too far from zero for chance, it is
    brought to within one standard deviation.
    """
    classes = np.unique(classes, return_inverse=True)[1]
    counts = np.bincount(classes)

    def centred(values: Array) -> Array:
        return values - (np.bincount(classes, values) / counts)[classes]

    offsets = centred(sizes.astype(float))
    spreads = np.bincount(classes, offsets**2) / np.maximum(counts - 1, 1)
    narrowest_first = np.argsort(spreads, kind="stable")
    n_labels = int(labels.max()) + 1
    columns = [labels] if n_labels > _MOST_CLASSES else [labels == k for k in range(n_labels)]
    squares, variances = np.zeros((2, len(counts)))
    for column in (centred(column.astype(float)) for column in columns):
        squares += np.bincount(classes, offsets * column)[narrowest_first].cumsum() ** 2
        variances += (spreads * np.bincount(classes, column**2))[narrowest_first].cumsum()
    if squares[-1] <= _BY_CHANCE**2 * variances[-1]:
        return classes
    n_kept = np.flatnonzero(squares <= 1.001 * variances + 1e-9).max(initial=-1) + 1
    is_split = np.isin(classes, narrowest_first[n_kept:])
    return classes * (int(sizes.max()) + 1) + sizes * is_split  # type: ignore[no-any-return]
