"""What each tree of a forest draws from a `RandomState` that starts at the tree's seed."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import bare_kernel, int64
from fastcv_kernels.splitting.shuffle import WORDS, _advance, _temper

_LARGEST_SEED = 2**31 - 2


@bare_kernel
def draw(
    seeds: Array, n_draws: int, cdf: Array, guide: Array, counts: Array, firsts: Array, space: Array
) -> None:
    """For each seed, count how often `n_draws` draws pick each sample, in counts[seeds, n].

    With an empty `cdf` the draws are those of `randint(n)`. Otherwise they are those of `choice`,
    and guide[j] is the sample that the uniform number j / len(guide) picks.
    `firsts` gets what `randint(2**31 - 1)` would give if it came first. `space` is uint32[2, 624].
    """
    state, outputs, n = space[0], space[1], counts.shape[1]
    mask = 0
    while mask < n - 1:
        mask += mask + 1
    for tree in range(len(seeds)):
        word, picked = seeds[tree], counts[tree]
        for i in range(WORDS):
            state[i] = word
            word = (1812433253 * (word ^ (word >> 30)) + i + 1) & 0xFFFFFFFF
        left, first = n_draws, -1
        while left or first < 0:
            _advance(state)
            _temper(state, outputs)
            for output in outputs:
                if first >= 0:
                    break
                first = int64(output) & (2**31 - 1)
                first = first if first <= _LARGEST_SEED else -1
            for i in range(0, WORDS, 2 if len(cdf) else 1):
                if not left:
                    break
                if len(cdf):
                    uniform = (int64(outputs[i] >> 5) * 2**26 + (outputs[i + 1] >> 6)) / 2.0**53
                    sample = guide[np.uint64(uniform * len(guide))]
                    sample += cdf[np.uint64(sample)] <= uniform
                    while cdf[np.uint64(sample)] <= uniform:
                        sample += 1
                    is_kept = True
                else:
                    sample = outputs[i] & mask
                    is_kept = sample < n
                # To avoid a branch, a rejected draw adds nothing to some other sample.
                picked[np.uint64(sample if is_kept else sample - n)] += is_kept
                left -= is_kept
        firsts[tree] = first
