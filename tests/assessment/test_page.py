"""The saved page."""

from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

from fastcv import LeaveOneOut, compare, cv_report

NAME = """</title></svg><img src=//x onerror="a()"> & 'é'"""
rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 2)), columns=["a", "b"])
NUMBERS = X["a"].to_numpy() + rng.normal(size=120)
CLASSES = np.where(NUMBERS > 0, f"z{NAME}", "no")
TAGS = """html meta title style body h1 h2 h4 section p ul li i div table thead tbody tr th td
figure figcaption svg path polyline text"""


class Page(HTMLParser):
    def __init__(self, result, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        result.save(path)
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def saved(tmp_path):
    def read(result):
        page = Page(result, tmp_path / "report.html")
        assert page.tags <= {*TAGS.split()}
        assert not page.attributes & {"src", "href", "onerror"}
        assert not any(word in page.text for word in ("url(", "@import", "nan"))
        return page.text

    return read


def test_several_metrics_share_a_page_and_names_stay_text(saved):
    by = pd.Series(np.resize([NAME, "other"], 120), name=NAME)
    options = {"label": NAME, "scoring": {NAME: "roc_auc", "hits": "accuracy"}, "by": by}
    text = saved(cv_report(LogisticRegression(), X.assign(**{NAME: NUMBERS}), CLASSES, **options))
    parts = "found 1 problem", "perfectly alone", "Folds", "ROC curve", "Calibration", "about hits"
    assert [*map(text.index, parts)] == sorted(map(text.index, parts))
    assert text.count(NAME) > 9


def test_a_comparison(saved):
    text = saved(compare({NAME: Ridge(), "weak": Ridge(999)}, X, NUMBERS))
    assert all(part in text for part in ("no problem", f"Best: {NAME}", "Differences", "Residuals"))


@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (Ridge(), NUMBERS, {"cv": LeaveOneOut()}),
        (Ridge(), np.c_[NUMBERS, NUMBERS], {"n_bootstrap": 0}),
        (Ridge(), NUMBERS, {"scoring": lambda model, X, y: 1.0}),
        (
            LogisticRegression(),
            np.arange(120) % 3,
            {"groups": np.arange(120) % 30, "score_by": "group"},
        ),
    ],
)
def test_unusual_reports(saved, model, y, options):
    assert "What this covers" in saved(cv_report(model, X, y, **options))


def test_another_kind_of_file_is_not_overwritten(tmp_path):
    (path := tmp_path / "data.csv").write_text("kept")
    with pytest.raises(ValueError, match="must end in"):
        cv_report(Ridge(), X, NUMBERS).save(path)
    assert path.read_text() == "kept"
