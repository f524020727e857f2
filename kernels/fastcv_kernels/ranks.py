"""Ranks with ties. Plain Python: see `runnable`."""

from fastcv_kernels import Array


def lowest_ranks(values: Array, order: Array, ranks: Array) -> None:
    """ranks[i] (int32) = 1 + how many unequal values come before values[i] in sorted order."""
    first = 0
    for place in range(len(order)):
        if values[order[place]] != values[order[first]]:
            first = place
        ranks[order[place]] = first + 1
