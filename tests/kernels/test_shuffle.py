import numpy as np
from hypothesis import given, strategies as st

from fastcv import rng as streams
from fastcv_kernels.splitting import shuffle
from tests import strategies
from tests.parity import same_state

# Around the powers of two, where the mask of the draws changes, and the length of the key.
sizes = st.integers(1, 9) | st.sampled_from([63, 64, 65, 623, 624, 625, 4097])


@given(st.lists(sizes, min_size=1, max_size=4), strategies.seeds, st.integers(0, 700))
def test_follows_numpy_from_any_point_of_its_stream(lengths, seed, skipped):
    ours, theirs = np.random.RandomState(seed), np.random.RandomState(seed)
    ours.bytes(4 * skipped), theirs.bytes(4 * skipped)
    bounds = np.cumsum([0, *lengths])
    members = np.arange(bounds[-1], dtype=np.uint32)
    orders = streams.draw_swaps(ours, bounds, 5)
    shuffle.permutations(orders, bounds, members)
    for order in orders:
        expected = [theirs.permutation(part) for part in np.split(members, bounds[1:-1])]
        assert order.tolist() == np.concatenate(expected).tolist()
    assert same_state(ours, theirs)
