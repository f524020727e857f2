"""Sums and kernels give what the real scorer does on repeated rows."""

import numpy as np
import pytest
from sklearn.metrics import get_scorer

import fastcv
from fastcv.assessment.bootstrap import Bootstrap
from fastcv.assessment.held_out import HeldOut
from fastcv.assessment.rescoring import Rescorer
from fastcv.metrics.scorers import recognise_scorer

REGRESSION = "r2", "explained_variance", "neg_root_mean_squared_error", "neg_mean_absolute_error"
ANY_CLASSES = "accuracy", "balanced_accuracy", "f1_macro", "neg_log_loss", "neg_brier_score"


def predictions(rng, n_classes, n_rows=60):
    rows = np.arange(n_rows)
    if not n_classes:
        y = 1e6 + rng.normal(size=(n_rows, 2)).round()
        return HeldOut(rows, 0 * rows, y, {"predict": y + rng.normal(size=y.shape)}, None)
    votes = rng.multinomial(4, np.ones(n_classes) / n_classes, n_rows) / 4
    outputs = {"predict": votes.argmax(axis=1), "predict_proba": votes}
    return HeldOut(
        rows, 0 * rows, rng.permutation(n_rows) % n_classes, outputs, np.arange(n_classes)
    )


@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        *((name, 0) for name in REGRESSION),
        *((name, count) for name in ANY_CLASSES for count in (2, 3)),
        *((name, 2) for name in ("precision", "roc_auc", "average_precision")),
    ],
)
def test_sets_and_weights(name, n_classes):
    rng = np.random.RandomState(0)
    given, sets = predictions(rng, n_classes), np.append(rng.randint(3, size=59), 4)
    bootstrap, found = Bootstrap.of(sets, 4, rng), []
    for mode in ("always", "never"):
        with fastcv.config_context(accelerate=mode):
            rescorer = Rescorer(given, get_scorer(name))
            assert rescorer.is_fast == (mode == "always")
            found.append(np.append(rescorer.each(sets, 5), bootstrap.inside(rescorer)))
    np.testing.assert_allclose(*found, rtol=1e-9, atol=1e-12)


def test_the_winner_of_fifty_useless_models_is_corrected_to_chance():
    best, corrected = [], []
    for seed in range(100):
        rng, rows = np.random.RandomState(seed), np.arange(200)
        y, scorer = rng.permutation(100).repeat(2) % 2, get_scorer("accuracy")
        guesses = rng.randint(2, size=(50, 100)).repeat(2, axis=1)
        models = [
            Rescorer(HeldOut(rows, 0 * rows, y, {"predict": own}, np.arange(2)), scorer)
            for own in guesses
        ]
        scoring = recognise_scorer(scorer, models[0].predictions.estimator, y)
        for model in models:
            vars(model)["_scoring"] = (
                scoring  # Reading y again for each would take most of the time.
            )
        bootstrap = Bootstrap.of(rows // 2, 50, rng)
        best.append((guesses == y).mean(axis=1).max())
        inside = np.array([bootstrap.inside(own) for own in models])
        corrected.append(bootstrap.chosen_outside(models, inside).mean())
    assert np.mean(best) > 0.6
    assert np.mean(corrected) == pytest.approx(0.5, abs=0.01)


def test_many_groups_are_dealt_into_units_that_keep_them_whole():
    bootstrap = Bootstrap.of(groups := np.arange(30_000) // 2 * 3, 2, np.random.RandomState(0))
    assert bootstrap.n_units == 4096
    assert len(set(zip(groups, bootstrap.units, strict=True))) == 15_000
