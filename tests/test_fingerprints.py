import threading
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from fastcv.fingerprints import fingerprint


def adder(step):
    return lambda x: x + step


def values():
    table = np.arange(6.0).reshape(3, 2)
    return [
        *(1, 1.0, True, "1", None, [1], (1,), [[1]], {1}, {1: 1}, ["a", "b"], ["ab"]),
        *(table, table.reshape(2, 3), table.astype(int), table.astype(str), np.empty((0, 2))),
        *(sparse.csr_array(table), sparse.csr_array(table[::-1]), np.random.RandomState(0)),
        *(
            pd.DataFrame(table),
            pd.DataFrame(table, columns=[1, 0]),
            pd.DataFrame(table, [2, 1, 0]),
            pl.DataFrame(table),
        ),
        *(pd.Series(["a", None]), pd.Series(["a", "None"]), np.log, np.exp, np.mean, np.median),
        *(adder(1), adder(2), lambda x: x + 1, lambda x: x - 1, partial(max, 1), partial(max, 2)),
        *(Ridge(), Ridge(2), make_pipeline(Ridge()), FunctionTransformer(np.log)),
        *(StandardScaler(), StandardScaler().set_output(transform="pandas")),
        *(FrozenEstimator(StandardScaler().fit(own)) for own in (table, -table)),
    ]


def test_only_equal_values_share_a_fingerprint():
    digests = list(map(fingerprint, values()))
    assert digests == list(map(fingerprint, values()))
    assert not [pair for pair in combinations(digests, 2) if pair[0] == pair[1]]


def test_storage_does_not_count():
    table = np.arange(6.0).reshape(3, 2)
    assert fingerprint(table) == fingerprint(np.asfortranarray(table))
    assert fingerprint({"a": 1, "b": np.int64(2)}) == fingerprint({"b": 2, "a": 1})
    assert fingerprint(np.array(["a"])) == fingerprint(np.array(["a"], object))


def test_a_function_may_count_its_calls():
    log, table, count = [], {"calls": 0}, 0

    def counted():
        nonlocal count
        count += 1
        table["calls"] += 1
        log.append(count)

    before = fingerprint(counted)
    counted()
    assert fingerprint(counted) == before


def test_a_class_counts_with_the_code_that_it_calls(monkeypatch):
    class Shifting:
        @property
        def shift(self):
            return adder(1)

    before = fingerprint(Shifting)
    monkeypatch.setitem(globals(), "adder", lambda step: 0)
    assert fingerprint(Shifting) != before


def test_what_has_no_content_is_an_error():
    with pytest.raises(TypeError, match="cannot recognise"):
        fingerprint(threading.Lock())
