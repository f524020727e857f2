"""Each metric kernel equals scikit-learn's function to the last bit, and knows when that warns."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn import metrics
from sklearn.linear_model import Ridge, RidgeClassifier

from fastcv.metrics import Rows, recognise_scorer, resolved
from tests import strategies
from tests.models.test_linear import MULTICLASS, REGRESSION
from tests.parity import outcome

# Around the sizes where NumPy's sums change their order.
sizes = st.integers(1, 20) | st.sampled_from([127, 128, 129, 1000, 8191, 8200, 20_011])
F_BETAS = [
    metrics.make_scorer(metrics.fbeta_score, beta=beta, average=average)
    for beta, average in ((2, "macro"), (0.3, "weighted"), (1.7, "micro"))
]
OF_ORDER = ["neg_median_absolute_error", "pearson_r", "spearman_r"]
RELATIVE = "neg_mean_absolute_percentage_error"


def assert_same_score(scorer, estimator, everything, tested, response, weights=None):
    scorer = metrics.get_scorer(resolved(scorer))
    scoring = recognise_scorer(scorer, estimator, everything, weights)
    metric, keywords, rows = scoring.metric, scoring.keywords, Rows()
    if weights is not None:
        keywords, rows = (
            keywords | {"sample_weight": weights[:tested]},
            Rows(weights[None, :tested]),
        )
    truth, predicted = metric.truth[np.newaxis, :, :tested].copy(), metric.read(response)
    found = metric.score(truth, predicted[np.newaxis], np.array([[0, tested]]), rows)
    expected = outcome(lambda: scoring.function(everything[:tested], response, **keywords))
    assert expected.error is None
    if expected.warned:
        assert found.notes.item()
    np.testing.assert_equal(found.values.item(), expected.value)


@given(st.data(), sizes, strategies.generators, st.sampled_from([2, 2, 3, 9, 150]))
def test_class_scores(data, size, rng, n_classes):
    names = MULTICLASS[1:] + ["precision", "recall", "f1"] * 2 * (n_classes == 2)
    names += [metrics.make_scorer(metrics.cohen_kappa_score), *F_BETAS] * 3
    truth, predicted = rng.choice(n_classes, (2, size), p=rng.dirichlet(np.ones(n_classes)))
    everything = np.append(truth, range(n_classes))
    scorer = data.draw(st.sampled_from(names))
    assert_same_score(scorer, RidgeClassifier(), everything, size, predicted)


@pytest.mark.parametrize("zero_division", [0, 1.0])
@pytest.mark.parametrize("function", [metrics.precision_score, metrics.f1_score])
@pytest.mark.parametrize("tested", [2, 4])
def test_keywords(function, zero_division, tested):
    scorer = metrics.make_scorer(function, pos_label="a", zero_division=zero_division)
    y = np.array(list("bbab"))
    assert_same_score(scorer, RidgeClassifier(), y, tested, np.array(list("bbaa"))[:tested])


@given(
    st.sampled_from(["roc_auc", "average_precision"]),
    sizes,
    strategies.generators,
    st.sampled_from([0, 1, 15]),
)
def test_ranking_scores(scorer, size, rng, decimals):
    everything = np.append(rng.random(size) < rng.random(), [0, 1])
    response = rng.normal(size=size).round(decimals)
    assert_same_score(scorer, RidgeClassifier(), everything, size, response)


@given(st.data(), sizes, strategies.generators, st.sampled_from([2, 2, 3, 9]))
def test_probability_scores(data, size, rng, n_classes):
    areas = [f"roc_auc_{way}{mean}" for way in ("ovr", "ovo") for mean in ("", "_weighted")]
    scorer = data.draw(st.sampled_from(["neg_log_loss", "neg_brier_score", *areas]))
    everything = np.append(range(n_classes), rng.choice(n_classes, size))
    votes = rng.multinomial(
        data.draw(st.sampled_from([3, 10**9])), np.ones(n_classes) / n_classes, len(everything)
    )
    shares = votes / votes.sum(axis=1, keepdims=True)
    response = shares[:, 1].copy() if n_classes == 2 else shares
    assert_same_score(scorer, RidgeClassifier(), everything, len(everything), response)


@pytest.mark.parametrize(
    ("keywords", "labels", "tested"),
    [({"pos_label": "a"}, "babb", 4), ({"pos_label": "b"}, "bbba", 2), ({}, [0, 0, 0, 1], 3)],
)
def test_brier_scores_positive_class(keywords, labels, tested):
    scorer = metrics.make_scorer(
        metrics.brier_score_loss, response_method="predict_proba", **keywords
    )
    response = np.array([0.1, 0.7, 0.4, 1])[:tested]
    assert_same_score(scorer, RidgeClassifier(), np.array(list(labels)), tested, response)


@pytest.mark.parametrize("scorer", [*REGRESSION[1:], RELATIVE, *OF_ORDER])
@given(sizes, strategies.generators, st.sampled_from([-1, 0, 15]))
def test_regression_scores(scorer, size, rng, decimals):
    truth, response = rng.normal(size=(2, size)).round(decimals) + rng.choice([0, 0.1, 1e6])
    assert_same_score(scorer, Ridge(), truth, size, response)


@pytest.mark.parametrize(
    "scorer",
    [
        *("accuracy", "precision", "recall_macro", "f1", "f1_weighted", F_BETAS[0]),
        *("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score"),
        *REGRESSION[1:],
        RELATIVE,
    ],
    ids=str,
)
@given(sizes, strategies.generators)
def test_weighted_scores(scorer, size, rng):
    y, response = (
        np.append([0, 1], rng.integers(2, size=size)),
        rng.random(size + 2).round(rng.choice([1, 15])),
    )
    model, weights = RidgeClassifier(), rng.lognormal(size=size + 2)
    if scorer in (*REGRESSION, RELATIVE):
        model, y = Ridge(), rng.normal(size=size + 2)
    elif not isinstance(scorer, str) or scorer.startswith(("acc", "prec", "rec", "f1")):
        response = (response > rng.random()).astype(int)
    assert_same_score(scorer, model, y, len(y), response, weights)


@pytest.mark.parametrize(
    ("scorer", "reason"),
    [
        (metrics.get_scorer("jaccard"), "has no kernel"),
        (lambda estimator, X, y: 0.0, "has no kernel"),
        (metrics.make_scorer(metrics.f1_score, labels=[0]), r"labels=[0]"),
        (metrics.make_scorer(metrics.roc_auc_score, max_fpr=0.1), "max_fpr=0.1"),
        (metrics.get_scorer("f1"), "two classes, and y has 3; an average"),
    ],
)
def test_anything_else_is_declined(scorer, reason):
    assert reason in recognise_scorer(scorer, RidgeClassifier(), np.arange(3))
