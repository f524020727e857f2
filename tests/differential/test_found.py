"""The smallest case of each kind of disagreement that the search has found."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import fastcv
from tests.parity import assert_evaluations_alike


def test_integers_that_float64_rounds_out_of_range():
    X, y = np.c_[[2**63 - 1, 0, -(2**63)] * 4], np.arange(12.0)
    model = KNeighborsRegressor(1, algorithm="brute")
    assert assert_evaluations_alike("cross_val_predict", model, X, y, cv=2, route="refit") == 1


@pytest.mark.parametrize("container", [np.c_.__getitem__, pl.DataFrame])
@pytest.mark.parametrize("train", [[0, 1, 4], [0, 1, -5], [0, 2**32], [True] * 5])
def test_a_split_that_names_a_missing_row(container, train):
    X, y, cv = container([0.0, 1, 2, 3]), np.arange(4.0), [(train, [2, 3]), ([2, 3], [0, 1])]
    with pytest.raises(IndexError):
        fastcv.cross_val_score(Ridge(), X, y, cv=cv)
    with pytest.raises(ValueError, match="partitions"):
        fastcv.cross_val_predict(Ridge(), X, y, cv=cv)
