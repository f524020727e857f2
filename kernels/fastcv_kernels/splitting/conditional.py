"""Draw permutations with the odds that a model of the labels gives them."""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import kernel

GOLDEN, FIRST, SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@kernel
def _mixed(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    state = (state ^ (state >> np.uint64(30))) * FIRST
    state = (state ^ (state >> np.uint64(27))) * SECOND
    return state ^ (state >> np.uint64(31))


@kernel
def walk(
    model: tuple[Array, Array], moves: tuple[Array, Array], seeds: Array, n_steps: int, out: Array
) -> None:
    """Take `n_steps` steps of a reversible Markov chain from each row of `out`, in place.

    A row (uint32[units]) says whose label each unit has. Its probability is proportional to the
    product, over the units, of exp(logits[unit, its label]). `model` is (those logits, each unit's
    observed label). `moves` is (members, runs). A row of `runs` has the start of a run of
    `members`, its length, and the first and the number of the runs that it may swap labels with.
    Each step proposes a swap, and accepts it by Metropolis's rule. `seeds` is uint64[rows of out].
    """
    (logits, codes), (members, runs), low = model, moves, np.uint64(2**32 - 1)
    for permutation, order in enumerate(out):
        state = seeds[permutation]
        for _ in range(n_steps):
            state += GOLDEN
            bits = _mixed(state)
            run = ((bits >> np.uint64(32)) * np.uint64(len(runs))) >> np.uint64(32)
            other = runs[run, 2] + np.int64(
                ((bits & low) * np.uint64(runs[run, 3])) >> np.uint64(32)
            )
            gain = 0.0
            for i in range(runs[run, 1]):
                one, two = members[runs[run, 0] + i], members[runs[other, 0] + i]
                mine, theirs = codes[order[one]], codes[order[two]]
                gain += logits[one, theirs] - logits[one, mine]
                gain += logits[two, mine] - logits[two, theirs]
            if gain < 0:
                state += GOLDEN
                if (_mixed(state) >> np.uint64(11)) * 2.0**-53 >= np.exp(gain):
                    continue
            for i in range(runs[run, 1]):
                one, two = members[runs[run, 0] + i], members[runs[other, 0] + i]
                order[one], order[two] = order[two], order[one]
