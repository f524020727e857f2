"""Ranks with ties. This is plain Python, which callers run through `runnable`."""

from fastcv_kernels import Array


def lowest_ranks(values: Array, order: Array, ranks: Array) -> None:
    """ranks[i] (int32) = 1 + how many unequal values come before values[i] in sorted order."""
    first = 0
    for place in range(len(order)):
        value, before = values[order[place]], values[order[first]]
        if value != before and before == before:  # NaN ties with NaN, and sorts last.
            first = place
        ranks[order[place]] = first + 1
