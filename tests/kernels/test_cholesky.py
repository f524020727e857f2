import numpy as np
import pytest

from fastcv_kernels.numerics import cholesky
from fastcv_kernels.numerics.intrinsics import LANES


@pytest.mark.parametrize("size", [1, 2, 7, 31])
def test_each_lane_is_solved_on_its_own(size):
    rng = np.random.default_rng(size)
    roots, sides = rng.normal(size=(LANES, size, 2 * size)), rng.normal(size=(LANES, size, 1))
    matrices = roots @ roots.mT
    matrices[0] *= -1
    space, inverse = np.zeros((size + 2, size, LANES)), np.empty((size, LANES))
    space[:size], space[-1] = np.tril(matrices).transpose(1, 2, 0), sides[..., 0].T
    with np.errstate(invalid="ignore"):
        cholesky.factor(space)
    cholesky.solve(space, size + 1)
    assert np.isnan(space[-1, :, 0]).all()
    np.testing.assert_allclose(space[-1].T[1:], np.linalg.solve(matrices, sides)[1:, :, 0])
    cholesky.inverse_diagonal(space, size + 1, inverse)
    np.testing.assert_allclose(inverse.T[1:], np.linalg.inv(matrices).diagonal(0, 1, 2)[1:])
