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
