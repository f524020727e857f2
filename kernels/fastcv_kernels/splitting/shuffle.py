"""NumPy's legacy shuffle, bit for bit, in two phases.

Drawing the swaps consumes the MT19937 stream and so is serial. Applying them is independent work
that any thread can do later. A `state` is uint32[625]: the 624 key words, then the position.
`bounds` (int64[segments + 1]) cuts an array into segments that are shuffled one after another.
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

WORDS = 624
LAG = 397


@kernel
def _twisted(word: int, following: int, lagged: int) -> int:
    joined = (word & 0x80000000) | (following & 0x7FFFFFFF)
    return lagged ^ (joined >> 1) ^ ((following & 1) * 0x9908B0DF)


@kernel
def _advance(state: Array) -> None:
    """Replace the key by its next 624 words."""
    for i in range(WORDS - LAG):
        state[i] = _twisted(state[i], state[i + 1], state[i + LAG])
    for i in range(WORDS - LAG, WORDS - 1):
        state[i] = _twisted(state[i], state[i + 1], state[i + LAG - WORDS])
    state[WORDS - 1] = _twisted(state[WORDS - 1], state[0], state[LAG - 1])


@kernel
def _temper(state: Array, outputs: Array) -> None:
    """Turn the key into the generator's 624 outputs."""
    for i in range(WORDS):
        word = state[i]
        word = np.uint32(word ^ (word >> 11))
        word = np.uint32(word ^ ((word << 7) & 0x9D2C5680))
        word = np.uint32(word ^ ((word << 15) & 0xEFC60000))
        outputs[i] = word ^ (word >> 18)


@kernel
def draw_swaps(state: Array, bounds: Array, swaps: Array) -> None:
    """Fill swaps (uint32[shuffles, n]) with each position's swap partner within its segment.

    Position i runs from a segment's last down to its second. Its partner is the first output of the
    generator that is at most i after masking to the bit length of i. To avoid a branch, a rejected
    output is stored too, and then overwritten.
    """
    outputs = np.empty(WORDS, np.uint32)
    _temper(state, outputs)
    one = np.uint64(1)
    position = np.uint64(state[WORDS])
    for shuffle in range(len(swaps)):
        for segment in range(len(bounds) - 1):
            first = np.uint64(bounds[segment])
            i = np.uint64(max(bounds[segment + 1] - bounds[segment] - 1, 0))
            mask = one
            while mask < i:
                mask += mask + one
            while i:
                if position == WORDS:
                    _advance(state)
                    _temper(state, outputs)
                    position = np.uint64(0)
                shorter = mask >> one
                while i > shorter and position < WORDS:
                    partner = outputs[position] & mask
                    swaps[shuffle, first + i] = partner
                    i -= np.uint64(partner <= i)
                    position += one
                if i == shorter:
                    mask = shorter
    state[WORDS] = position


@kernel
def apply_swaps(swaps: Array, bounds: Array, values: Array) -> None:
    """Shuffle values[n] in place by one row of swaps (uint32[n])."""
    for segment in range(len(bounds) - 1):
        first = np.uint64(bounds[segment])
        for position in range(bounds[segment + 1] - 1, bounds[segment], -1):
            i = np.uint64(position)
            j = first + swaps[i]
            values[i], values[j] = values[j], values[i]


@kernel
def undo_swaps(swaps: Array, values: Array) -> None:
    """Apply the inverse of one-segment shuffles to each row of values[shuffles, n], in place."""
    for shuffle in range(len(swaps)):
        partners, row = swaps[shuffle], values[shuffle]
        for i in range(1, len(row)):
            j = partners[i]
            row[i], row[j] = row[j], row[i]


@kernel
def permutations(swaps: Array, bounds: Array, members: Array) -> None:
    """Overwrite each row of swaps (uint32[shuffles, n]) with the permutation that it describes.

    `members` (uint32[n]) lists the rows of the data, segment by segment. Afterwards
    swaps[s, row] is the member of row's segment that shuffle s moved to its place.
    """
    shuffled = np.empty_like(members)
    for shuffle in range(len(swaps)):
        order = swaps[shuffle]
        for i in range(len(members)):
            shuffled[i] = members[i]
        apply_swaps(order, bounds, shuffled)
        if len(bounds) == 2:
            for i in range(len(members)):
                order[i] = shuffled[i]
        else:
            for i in range(len(members)):
                order[members[i]] = shuffled[i]
