"""What a later call takes from an earlier one must not change its answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn import model_selection
from sklearn.exceptions import DataConversionWarning
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

import fastcv
from fastcv.engine import float32, probe
from tests import parity, strategies

rng = np.random.default_rng(0)
X, y = rng.normal(size=(61, 3)), np.arange(61) % 2


def test_a_probe_fit_is_made_once_for_each_form(monkeypatch):
    fits, fit = [], probe._fit
    monkeypatch.setattr(probe, "_fit", lambda *data: fits.append(1) or fit(*data))
    monkeypatch.setattr(probe, "_outputs", type(probe._outputs)())
    names = np.array(["no", "yes"])[y]
    for table, labels, count in [(X, y, 1), (-X, 1 - y, 1), (X, names, 2), (X**2, names, 2)]:
        found, expected = (
            module.cross_val_predict(RidgeClassifier(), table, labels)
            for module in (fastcv, model_selection)
        )
        np.testing.assert_array_equal(found, expected, strict=True)
        assert len(fits) == count


def test_each_call_gives_its_warning():
    for _ in range(2):
        with pytest.warns(DataConversionWarning):
            fastcv.cross_val_score(GaussianNB(), X, y[:, np.newaxis])


@pytest.mark.parametrize("is_fitted", [False, True])
def test_a_changed_estimator_is_checked_again(is_fitted):
    model = Ridge().fit(X, y) if is_fitted else Ridge()
    assert fastcv.explain(model, X, y).route == "solver"
    assert fastcv.explain(model.set_params(positive=True), X, y).route == "refit"
    with pytest.raises(ValueError, match="alpha"):
        fastcv.cross_val_score(model.set_params(positive=False, alpha=-1), X, y)


def test_a_method_that_is_replaced_later_is_noticed(monkeypatch):
    assert fastcv.explain(Ridge(), X, y).route == "solver"
    monkeypatch.setattr(Ridge, "predict", lambda self, X: np.zeros(len(X)), raising=False)
    assert fastcv.explain(Ridge(), X, y).route == "refit"


@given(st.data(), strategies.features(), st.sampled_from(["C", "F", "columns", "steps"]))
def test_a_small_naive_bayes_in_float32_has_the_real_bits(data, table, layout):
    table = table.astype(np.float32, order="F" if layout == "F" else "C")
    table = {"columns": table[:, np.arange(table.shape[1])], "steps": table[::-1]}.get(
        layout, table
    )
    labels, cv = data.draw(strategies.classes_for(table)), model_selection.KFold(3)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(float32, "calibrated")
        ours, theirs = (
            parity.outcome(
                lambda m=m: m.cross_val_predict(GaussianNB(), table, pd.Series(labels), cv=cv)
            )
            for m in (fastcv, model_selection)
        )
    np.testing.assert_array_equal(ours.value, theirs.value, strict=True)
    assert ours.warned == theirs.warned


def test_that_naive_bayes_takes_the_solver_route():
    table = (1000 + X).astype(np.float32)
    share = parity.assert_evaluations_alike(
        "cross_val_score", GaussianNB(), table, y, cv=3, route="solver", exact=True
    )
    assert share == 0
