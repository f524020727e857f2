"""Replace each column's values by their ranks, once for all trees."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import bare_kernel
from fastcv_kernels.trees.records import CLOSE


@bare_kernel
def rank(table: Array, order: Array, ranks: Array, values: Array, columns: Array) -> None:
    """Rank each row of table (float32[features, n]), given its argsort, which puts NaN last.

    ranks (int32[features, n]) gets the place of each value among the distinct ones, and values
    (float32[features, n + 1]) gets those and then NaN. Each `COLUMN` gets its counts.
    """
    for feature in range(len(table)):
        count = reach = nearest = 0
        for row in order[feature]:
            value = table[feature, row]
            is_missing = np.isnan(value)
            if not is_missing and (count == 0 or value != values[feature, count - 1]):
                values[feature, count] = value
                while value > values[feature, nearest] + CLOSE:
                    nearest += 1
                reach = max(reach, count - nearest)
                count += 1
            ranks[feature, row] = count - 1 + is_missing
        values[feature, count] = np.nan
        columns[feature].n_values, columns[feature].reach = count, reach
