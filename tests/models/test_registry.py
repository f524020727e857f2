"""What every model in the registry must do, tried on its `examples`."""

from typing import ClassVar

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastcv
from fastcv.data.folds import Batch, Folds
from fastcv.models.base import InputTags, Model
from fastcv.models.parameters import ANY
from fastcv.models.pipeline import spec
from fastcv.models.pipeline.staged import solver_after
from fastcv.models.registry import FAMILIES
from fastcv.models.solver import Schedule
from tests.parity import assert_evaluations_alike, assert_tests_alike

X, Y = (array[:150] for array in load_diabetes(return_X_y=True))
EXAMPLES = [example for family in FAMILIES for example in family.examples]
every_example = pytest.mark.parametrize("example", EXAMPLES, ids=str)


def targets_for(estimator):
    return 1 * (Y > 140) if is_classifier(estimator) else Y


@every_example
@pytest.mark.parametrize("scales", [False, True])
def test_every_entry_point_agrees_on_the_solver(example, scales):
    model = make_pipeline(*[StandardScaler()] * scales, example)
    data, options = (model, X, targets_for(example)), {"route": "solver", "cv": 3}
    assert assert_tests_alike(*data, n_permutations=6, **options) < 0.5
    for name in ("cross_validate", "cross_val_predict"):
        assert assert_evaluations_alike(name, *data, **options) < 0.5
    assert assert_evaluations_alike("learning_curve", *data, train_sizes=[60, 99], **options) < 0.5


@every_example
@pytest.mark.parametrize("scales", [False, True])
def test_one_batch_holds_candidates_and_permutations(example, scales):
    """The second candidate differs in its first positive number, if it has one."""
    numbers = {name: value for name, value in example.get_params().items() if type(value) is float}
    changes = {name: numbers[name] / 9 for name in numbers.keys() & {"alpha", "C", "var_smoothing"}}
    candidates = [example, clone(example).set_params(**changes)]
    specs = [
        spec.PipelineSpec.of(make_pipeline(*[StandardScaler()] * scales, model))
        for model in candidates
    ]
    stages, data, _ = specs[0].read(X, targets_for(example), [], keeps_index=False)
    folds = Folds.from_pairs(KFold(3).split(X), len(X))
    y_index = np.random.default_rng(0).permuted(
        np.tile(np.arange(150, dtype=np.uint32), (4, 1)), axis=1
    )

    def predict(some):
        solver = solver_after(
            stages, [one.model for one in some], data, Schedule(folds, is_permuted=True)
        )
        solver.prepare()
        return solver.predict(Batch(y_index, folds, range(len(some))))[0].values

    together = predict(specs)
    assert together.shape[0] == 2 * 4
    assert together.any()
    np.testing.assert_allclose(together, np.vstack([predict([one]) for one in specs]), atol=1e-9)


class Mean(Model):
    supported_params: ClassVar = {
        DummyRegressor: {"strategy": ("mean",), "constant": ANY, "quantile": ANY}
    }
    input_tags = InputTags(sparse=True, nan=True)

    def fit_fold(self, data, train, test):
        return lambda targets: (targets.mean(axis=2, keepdims=True), 1e-12)


@pytest.mark.parametrize(
    "features", [sparse.csc_array(X), np.where(X > 0, X, np.nan)], ids=["sparse", "NaN"]
)
def test_a_model_says_what_input_it_takes(features, monkeypatch):
    monkeypatch.setitem(spec._BY_TYPE, DummyRegressor, Mean)
    assert (
        assert_evaluations_alike("cross_val_score", DummyRegressor(), features, Y, route="solver")
        == 0
    )
    monkeypatch.setattr(Mean, "input_tags", InputTags())
    assert fastcv.explain(DummyRegressor(), features, Y).route == "refit"
