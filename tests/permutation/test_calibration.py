"""A quick form of the simulations in bench/."""

from functools import partial

import pytest

from fastcv.permutation import schemes
from tests.permutation import simulations as studies


@pytest.mark.parametrize(
    "study", [studies.rows, studies.within_groups, studies.between_groups, studies.whole_map]
)
def test_no_effect_is_rarely_significant(study):
    share, error = studies.rejections(study, 60)
    assert share <= 0.05 + error


def test_permuting_the_rows_of_patients_is_wrong():
    share, error = studies.rejections(partial(studies.between_groups, permute="rows"), 60)
    assert share > 0.05 + error


@pytest.mark.parametrize(
    "design",
    [{}, {"scoring": "f1"}, {"scoring": "f1", "usual_size": 60}, {"is_continuous": True}],
    ids=["accuracy", "f1", "rare sizes", "continuous"],
)
def test_sizes_that_go_with_the_labels(design):
    study = partial(studies.sizes_go_with_labels, **design)
    share, error = studies.rejections(study, 60)
    assert share <= 0.05 + error
    assert studies.rejections(study, 10, effect=1.5)[0] >= 0.7


def test_exchanging_groups_of_any_size_is_wrong(monkeypatch):
    monkeypatch.setattr(schemes, "without_telling_sizes", lambda classes, *_: 0 * classes)
    assert studies.rejections(partial(studies.sizes_go_with_labels, scoring="f1"), 20)[0] > 0.4


@pytest.mark.parametrize(
    ("study", "misuse"),
    [
        (studies.patients_in_sites, {"has_cv_groups": False}),
        (studies.confounded, {"is_adjusted": False}),
        (partial(studies.confounded, has_classes=True), {"is_adjusted": False}),
    ],
    ids=["sites", "a confounded number", "confounded classes"],
)
def test_a_design_removes_false_positives_and_keeps_power(study, misuse):
    share, error = studies.rejections(study, 30)
    assert share <= 0.05 + error < studies.rejections(partial(study, **misuse), 30)[0]
    assert studies.rejections(study, 5, effect=1.5)[0] >= 0.8
