"""Decide which groups are close enough in size to exchange labels.

A score computed over rows depends on each class's share of the rows. If a large group exchanged
labels with a small one, those shares would change. Wherever size is related to the label, as when
ill patients visit more often, the observed labels would then stand out even if X were useless.
"""

import numpy as np

from fastcv_kernels import Array

# Groups of a rare size are put in pairs, or in threes if there are at most this many groups. Larger
# sets reject too often in simulations, and pairs leave a small study too few permutations.
_FEW_GROUPS = 24
# Labels with more values than this are taken to be ordered.
_MOST_CLASSES = 10
# If the covariance of size and label is within this many standard deviations of zero, size alone
# cannot give a p-value near 0.05.
_BY_CHANCE = 1.5


def size_classes(sizes: Array, blocks: Array) -> Array:
    """Assign each group to a class of groups in the same block with equal or adjacent sizes.

    The classes do not depend on the labels. A size that enough groups have is a class of its own.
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
    """Split the classes with the most varied sizes, until size no longer predicts the label.

    In a small block, such as a matched pair, the nearest size may be very different. The dependence
    is measured by the covariance of size and label within the classes. If that is too far from zero
    to be chance, classes are split until it is within one standard deviation.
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
