from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import Ridge

from fastcv import KFold, cv_report, read_history

X, y = np.c_[np.arange(24) % 5, np.arange(24) % 7], np.arange(24) % 5 + np.arange(24) % 2


@pytest.fixture
def path(tmp_path):
    return tmp_path / "history.jsonl"


@pytest.fixture
def report():
    return cv_report(Ridge(), X, y, cv=3, n_bootstrap=0)


def test_records_come_back(path, report):
    report.log(path)
    replace(report, scores=np.array([0.1, np.nan, 1])).log(path, "new\nline \u2028é")
    first, second = history = read_history(path)
    assert (first["scores"], first["protocol"]) == (report.scores.tolist(), report.protocol)
    assert (second["label"], np.isnan(second["mean"])) == ("new\nline \u2028é", True)
    assert pd.DataFrame(history.table).shape == pl.DataFrame(history.table).shape == (2, 6)


def test_a_drop_on_the_same_folds_fails(path, report):
    with pytest.warns(UserWarning, match="nothing was compared"):
        report.assert_no_regression(path)
    report.log(path)
    pairs = list(KFold(3).split(X))
    worse = cv_report(Ridge(), pd.DataFrame(X[:, 1:]), y * 1.0, cv=pairs)
    worse.log(path)
    with pytest.raises(AssertionError, match="dropped by"):
        worse.assert_no_regression(path)
    worse.assert_no_regression(path, against="last")
    worse.assert_no_regression(path, tolerance=report.mean - worse.mean)
    report.assert_no_regression(path)
    for other in ({"cv": 4}, {"cv": 3, "scoring": "neg_max_error"}):
        with pytest.warns(UserWarning, match="nothing was compared"):
            cv_report(Ridge(99), X, y, n_bootstrap=0, **other).assert_no_regression(path)


@pytest.mark.parametrize("whole", [0, 1])
@pytest.mark.parametrize("length", [3, 60, -2])
def test_a_torn_line_costs_no_other_record(path, report, whole, length):
    report.log(path)
    path.write_bytes(whole * path.read_bytes() + path.read_bytes()[:length])
    report.log(path)
    with pytest.warns(UserWarning, match=rf"skipped: \[{whole + 1}\]"):
        assert len(read_history(path)) == whole + 1


def test_many_writers(path, report):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda at: report.log(path, at), range(40)))
    assert sorted(int(own["label"]) for own in read_history(path)) == list(range(40))


def test_a_history_as_windows_saves_it(path, report):
    report.log(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    report.log(path)
    assert len(read_history(path)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "not a history"),
        ('{"format": "fastcv-history", "version": 2}\n', "version 2"),
    ],
)
def test_another_file_is_left_alone(path, report, text, message):
    path.write_text(text)
    for call in (report.log, read_history, report.assert_no_regression):
        with pytest.raises(ValueError, match=message):
            call(path)
    assert path.read_text() == text


def test_format_1_opens(report):
    """The file has this report's record, and must open in every release."""
    path = Path(__file__).with_name("history_1.jsonl")
    assert read_history(path)[0]["mean"] == pytest.approx(report.mean)
    report.assert_no_regression(path)
