"""Group labels however they are held."""

import datetime
from decimal import Decimal
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays
from sklearn import model_selection

import fastcv
from fastcv.data.labels import encode, objects, table
from tests.parity import assert_same_pairs, assert_splits_alike
from tests.splitters.kinds import (
    DROP_INS,
    GROUPED,
    GROUPED_DROP_INS,
    NEW,
    STRATIFIED_DROP_INS,
    build,
)

CODES = np.random.default_rng(0).integers(11, size=60)
WORDS = np.array(["b", "", "a", "B", "ab", "é", "z", "日本", "😀", "a much longer one", "a much "])
TEXT, DATES = WORDS[CODES], np.datetime64("1969-12-28") + CODES
ROWS = range(len(CODES))


def read_only(values):
    return np.broadcast_to(values, values.shape)


COMPILED = {
    **{dtype: (CODES * 11).astype(dtype) for dtype in ("i1", "i2", "i4", "u1", "u2", "u4", ">i4")},
    "negative": -CODES,
    "sparse": (CODES - 5) * (2**60 + 1),
    "top bit": CODES.astype("u8") * np.uint64(2**60),
    **{dtype: ((CODES - 5) / 4).astype(dtype) for dtype in ("f2", "f4", "f8")},
    "signed zeros": np.where(np.arange(60) % 2, 1, -1) * (CODES / 1.0),
    "bool": CODES > 4,
    "dates": DATES,
    "durations": DATES - DATES[0],
    "str": TEXT,
    "bytes": np.char.encode(TEXT),
    "object": TEXT.astype(object),
    "object integers": CODES.astype(object),
    "list": CODES.tolist(),
    "tuple of str": tuple(TEXT.tolist()),
    "read-only": read_only(CODES),
    "strided": np.repeat(CODES, 2)[::-2],
    "strided str": np.repeat(TEXT, 2)[::2],
    "pandas": pd.Series(CODES, index=TEXT),
    "pandas index": pd.Index(TEXT),
    "pandas Arrow str": pd.Series(TEXT, dtype="string[pyarrow]"),
    "pandas Python str": pd.Series(TEXT, dtype="string[python]"),
    "pandas sliced str": pd.Series(np.tile(TEXT, 2), dtype="string[pyarrow]")[7:67],
    "pandas nullable": pd.Series(CODES - 5, dtype="Int64"),
    "pandas nullable float": pd.Series(CODES / 3, dtype="Float64"),
    "pandas nullable bool": pd.Series(CODES > 4, dtype="boolean"),
    "pandas Arrow int": pd.Series(CODES, dtype="int64[pyarrow]"),
    "pandas categories": pd.Series(pd.Categorical(TEXT, [*WORDS, "unused"], ordered=True)),
    "pandas int categories": pd.Categorical(CODES, range(20, -1, -1)),
    "pandas dates": pd.Series(DATES),
    "pandas zoned dates": pd.Series(DATES).dt.tz_localize("UTC"),
    "pandas periods": pd.Series(DATES).dt.to_period("D"),
    "polars": pl.Series(CODES),
    "polars str": pl.Series(TEXT),
    "polars categories": pl.Series(TEXT).cast(pl.Categorical),
    "polars enum": pl.Series(TEXT).cast(pl.Enum(WORDS)),
    "polars dates": pl.Series(DATES),
    "Arrow": pa.array(CODES),
    "Arrow str": pa.array(TEXT),
    "Arrow chunks": pa.chunked_array([TEXT[:9], TEXT[9:]]),
    "Arrow dictionary": pa.array(TEXT).dictionary_encode(),
    "Arrow dates": pa.array(DATES),
    "list of dates": DATES.tolist(),
    "pandas column of dates": pd.Series(DATES.tolist()),
}
UNCOMPILED = {
    "decimals": [Decimal(int(code)) / 10 for code in CODES],
    "huge integers": [int(code) * 10**30 for code in CODES],
    "NUL at the end": [f"{code // 2}" + "\0" * (code % 2) for code in CODES],
    "NUL inside": np.array([f"a\0{code}" for code in CODES], object),
}


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "random_state": 0}])
@pytest.mark.parametrize("name", COMPILED | UNCOMPILED)
def test_same_folds(name, options):
    groups = (COMPILED | UNCOMPILED)[name]
    assert_splits_alike("GroupKFold", {"n_splits": 2, **options}, ROWS, None, groups)


@pytest.mark.parametrize("name", COMPILED | UNCOMPILED)
@pytest.mark.parametrize("kind", GROUPED_DROP_INS)
def test_same_groups_in_every_splitter(name, kind):
    groups = (COMPILED | UNCOMPILED)[name]
    assert_splits_alike(kind, DROP_INS[kind], ROWS, np.arange(60) % 3, groups)


@pytest.mark.parametrize("name", COMPILED)
@pytest.mark.parametrize("kind", STRATIFIED_DROP_INS)
def test_same_classes_in_every_splitter(name, kind):
    groups = np.arange(60) % 7 if kind in GROUPED_DROP_INS else None
    assert_splits_alike(kind, DROP_INS[kind], ROWS, COMPILED[name], groups)


@pytest.mark.filterwarnings("ignore:groups holds text|.* too (few groups|little variety)")
@pytest.mark.parametrize("name", sorted(set(COMPILED) - {"bool", "pandas nullable bool"}))
@pytest.mark.parametrize("kind", [kind for kind in NEW if kind in GROUPED])
def test_new_splitters_read_every_container(name, kind):
    groups, y = COMPILED[name], np.arange(60) % 2
    codes = encode(
        groups, "groups", compiled=False, ordered="Time" in kind or "Purged" in kind
    ).codes()
    assert_same_pairs(build(kind).split(ROWS, y, groups), build(kind).split(ROWS, y, codes))


@pytest.mark.filterwarnings("ignore:.* too few groups")
@pytest.mark.parametrize("name", [name for name in COMPILED if not name.startswith("f")])
def test_new_splitters_read_classes_in_every_container(name):
    y, groups = COMPILED[name], np.arange(60) % 13
    splitter = fastcv.BalancedGroupKFold(3, stratify=True, random_state=0)
    expected = splitter.split(ROWS, encode(y, "y", compiled=False).codes(), groups)
    if "float" in name:
        with pytest.raises(ValueError, match="continuous"):
            next(splitter.split(ROWS, y, groups))
    else:
        assert_same_pairs(splitter.split(ROWS, y, groups), expected)


@pytest.mark.parametrize("name", COMPILED)
def test_rows_are_never_sorted(name):
    """Python's dates are the exception to kernels: a dict numbers them."""
    with (
        mock.patch.object(table, "by_sorting", side_effect=AssertionError("Rows were sorted.")),
        mock.patch.object(objects, "from_hashables", wraps=objects.from_hashables) as in_python,
    ):
        codes = encode(COMPILED[name], "groups", compiled=True).codes()
    assert in_python.called == name.endswith("of dates")
    assert codes.tolist() == encode(COMPILED[name], "groups", compiled=False).codes().tolist()


@given(
    arrays.arrays(
        arrays.integer_dtypes() | arrays.unsigned_integer_dtypes() | arrays.floating_dtypes(),
        st.integers(1, 40),
        elements={"allow_nan": False},
    )
    | arrays.arrays(
        arrays.unicode_string_dtypes() | arrays.byte_string_dtypes(), st.integers(1, 40)
    )
)
def test_codes_are_ranks(values):
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    labels = encode(values, "groups", compiled=True)
    assert labels.codes().tolist() == codes.tolist()
    assert labels.counts.tolist() == counts.tolist()


@given(
    st.text(max_size=10),
    st.lists(st.text("ab\0é😀", max_size=12), min_size=1),
    st.sampled_from([partial(np.array, dtype=object), pa.array, pl.Series]),
)
def test_strings_sort_as_in_python(prefix, endings, container):
    values = [prefix + ending for ending in endings]
    expected = list(map(sorted(set(values)).index, values))
    assert encode(container(values), "groups", compiled=True).codes().tolist() == expected


def test_strings_whose_hashes_collide():
    def collide(data, offsets, keys):
        keys[:] = 0

    with mock.patch("fastcv_kernels.splitting.strings.hash_strings", collide):
        assert encode(["b", "a", "b"], "groups", compiled=True).codes().tolist() == [1, 0, 1]


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    "groups",
    [
        [1, 2, None, 3, None],
        ["a", "b", np.nan, "c", None],
        np.array([1, 2, np.nan, 3, np.nan]),
        np.array([1, 2, "NaT", 3, "NaT"], "datetime64[D]"),
        pd.Series(["a", "b", pd.NA, "c", pd.NaT], dtype=object),
        pd.Series([1, 2, None, 3, None], dtype="Int64"),
        pd.Series(["a", "b", None, "c", None], dtype="string[pyarrow]"),
        pd.Categorical(["a", "b", None, "c", None]),
        pl.Series(["a", "b", None, "c", None]),
        pa.array([1, 2, None, 3, None]),
        np.ma.masked_equal([1, 2, 0, 3, 0], 0),
        pd.DataFrame({"site": 1, "patient": [1, 2, None, 3, None]}),
    ],
)
def test_missing_labels(groups):
    for kind in GROUPED:
        with pytest.raises(ValueError, match=r"2 missing values .* first at row 2"):
            next(build(kind).split(range(5), np.zeros(5), groups))


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize("container", [list, lambda values: np.array(values, object), pd.Series])
@pytest.mark.parametrize("odd", ["1", datetime.date(2020, 1, 1)])
def test_mixed_labels(container, odd):
    message = rf"int \(1 at row 0\) with {type(odd).__name__} .* row 1"
    for kind in GROUPED:
        with pytest.raises(TypeError, match=message):
            next(build(kind).split(range(3), np.zeros(3), container([1, odd, 2])))


@pytest.mark.usefixtures("_every_mode")
@pytest.mark.parametrize(
    "container",
    [
        list,
        np.array,
        lambda rows: [(f"site {site}", patient) for site, patient in rows],
        lambda rows: pd.Series(map(tuple, rows)),
        lambda rows: np.sum(rows, axis=1, keepdims=True),
        pd.DataFrame,
        pd.MultiIndex.from_tuples,
        lambda rows: pl.DataFrame(rows, orient="row"),
        lambda rows: pa.table(pd.DataFrame(rows)),
    ],
)
@pytest.mark.filterwarnings("ignore:.* too little variety")
def test_each_distinct_row_is_a_group(container):
    groups = container([[0, 2], [0, 2], [0, 3], [1, 3], [1, 4], [1, 4]])
    for kind in GROUPED:
        module = model_selection if kind in DROP_INS else fastcv
        expected = build(kind, module).split(range(6), np.zeros(6), [0, 0, 1, 2, 3, 3])
        assert_same_pairs(build(kind).split(range(6), np.zeros(6), groups), expected)
