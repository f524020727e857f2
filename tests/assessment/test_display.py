"""Users' names stay text in every form, and the plots show the data."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge, RidgeClassifier

import fastcv
from fastcv.rendering import ACCENT
from tests.permutation.models import patients

NAME = r"<img src=x> **a** _b_ `c` [d](e) | ~~f~~ &amp; $\oops{$ \ # g"


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    X, y, groups = patients()
    y = y + X[:, 0]
    given = {"groups": pd.Series([f"{NAME}\n{own}" for own in groups], name=NAME), "n_bootstrap": 9}
    report = fastcv.cv_report(Ridge(), X, y, label=NAME, scoring={NAME: "r2"}, **given)[NAME]
    report.log(path := tmp_path_factory.mktemp("history") / "file")
    return {
        "report": report.with_holdout(0.1),
        "comparison": fastcv.compare({NAME: Ridge(), "_hidden": Ridge(9)}, X, y, **given),
        "history": fastcv.read_history(path),
        "gap": fastcv.leakage_gap(Ridge(), X, y, **given),
        "table": report.by_group,
    }


@pytest.mark.parametrize("kind", ["report", "comparison", "history", "gap", "table"])
def test_names_stay_text(results, kind):
    result, markdown = results[kind], MarkdownIt().enable(["table", "strikethrough"])
    structure = {"div", "h3", "h4", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td"}
    for page in (result._repr_html_(), f"<div>{markdown.render(result.to_markdown())}</div>"):
        tree = ElementTree.fromstring(page)
        assert {own.tag for own in tree.iter()} <= structure
        assert "".join(tree.itertext()).count(NAME) == str(result).count(NAME) > 0


@pytest.mark.parametrize("kind", ["report", "comparison", "history"])
def test_names_are_not_mathematics(results, kind):
    ax = results[kind].plot((figure := Figure()).subplots())
    figure.draw_without_rendering()
    labels = [ax.yaxis.label, *ax.get_yticklabels()]
    assert any(own.get_text().count(r"$\oops{$") for own in labels)


def test_the_report_plot(results):
    report = results["report"]
    ax = report.plot(Figure().subplots())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), report.scores)
    band = ax.patches[0].get_y(), ax.patches[0].get_height()
    assert band == pytest.approx((report.mean - report.std, 2 * report.std))


def test_splits_of_a_million_rows():
    rows = np.arange(1_000_000)
    pairs = [(rows[:-1], rows[-1:]), (rows[rows % 4 > 0], rows[::4]), (rows[:10], rows[500_000:])]
    ax = fastcv.plot_splits(pairs, rows, ax=Figure().subplots())
    is_test = (ax.images[0].get_array() == to_rgba(ACCENT)).all(axis=2).reshape(3, 20, 400)
    shares = is_test.sum(axis=1) / 16
    assert shares[0].nonzero()[0].tolist() == [399]
    assert shares[1].tolist() == [0.25] * 400
    assert shares[2].tolist() == [0] * 200 + [1] * 200
    assert ax.get_xlim() == (0, 1_000_000)


def test_a_legend_beside_long_names_is_inside_the_figure():
    X, y, _ = patients()
    ax = fastcv.compare({"a long name " * 9: Ridge(), "short": Ridge(9)}, X, y + X[:, 0]).plot()
    ax.figure.draw_without_rendering()
    for part in (ax.get_legend(), *ax.get_yticklabels()):
        assert all(ax.figure.bbox.contains(*at) for at in part.get_window_extent().corners())
    pyplot.close(ax.figure)


def test_grouped_folds_are_drawn_as_blocks():
    groups = np.arange(4000) % 1000
    ax = fastcv.plot_splits(5, groups, groups=groups, ax=Figure().subplots())
    is_test = (ax.images[0].get_array() == to_rgba(ACCENT)).all(axis=2)[10:100:20]
    np.testing.assert_array_equal(is_test, np.eye(5).repeat(80, axis=1))


def test_groups_of_one_row_are_not_listed_as_the_hardest():
    groups = np.array([*(f"alone {k}" for k in range(10)), *np.repeat([*"abcde"], 10)])
    y = np.arange(60) % 2
    X = np.where((groups == "d") | (np.arange(60) < 10), 1 - y, y)[:, np.newaxis]
    text = str(fastcv.cv_report(RidgeClassifier(), X, y, groups=groups, n_bootstrap=0))
    listed = text.partition("Hardest groups")[2].partition("What this")[0].split()
    assert "alone" not in listed
    assert listed.index("d") < listed.index("a")
