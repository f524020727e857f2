"""Hypothesis strategies for awkward data, linear models and splitters."""

import numpy as np
from hypothesis import strategies as st
from sklearn import model_selection
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

seeds = st.integers(0, 2**32 - 1)
generators = seeds.map(np.random.default_rng)
random_states = seeds | seeds.map(np.random.RandomState)
shuffling = st.just({}) | st.fixed_dictionaries(
    {"shuffle": st.just(True), "random_state": random_states}
)


def correlated(X, rng):
    X[:] = 10 ** rng.uniform(-5, -1) * X + np.outer(X[:, 0], rng.normal(size=X.shape[1]))


def whole_numbers(X, rng):
    X.round(out=X)


def one_hot(X, rng):
    X[:, :3] = np.eye(3)[rng.integers(min(3, X.shape[1]), size=len(X)), : X.shape[1]]


def odd_units(X, rng):
    X *= 10 ** rng.uniform(-4, 4, X.shape[1])


def huge_offsets(X, rng):
    X += 10 ** rng.uniform(0, 9, X.shape[1]) * rng.integers(2, size=X.shape[1])


def constant_column(X, rng):
    X[:, rng.integers(X.shape[1])] = rng.choice([0, 1, 0.1, 1e7 + 0.1])


def collinear_columns(X, rng):
    X[:, -1] = X[:, 0] * rng.choice([1, 2, 0.3])


def outlier(X, rng):
    X.flat[rng.integers(X.size)] = 10 ** rng.uniform(2, 9)


def rare_column(X, rng):
    is_set = np.arange(len(X)) == rng.integers(len(X))
    X[:, rng.integers(X.shape[1])] = is_set * rng.choice([1, 1, 1e6, 1e13])


def repeated_rows(X, rng):
    X[len(X) // 2 :] = X[: len(X) - len(X) // 2]


FLAWS = [
    correlated,
    whole_numbers,
    one_hot,
    odd_units,
    huge_offsets,
    constant_column,
    collinear_columns,
    outlier,
    rare_column,
    repeated_rows,
]


@st.composite
def features(draw, flaws=FLAWS):
    rng = draw(generators)
    n_rows = draw(st.sampled_from([12, 20, 41, 100]))
    X = rng.normal(size=(n_rows, draw(st.sampled_from([1, 2, 3, 6, 10, 16, 30, 170]))))
    for flaw in draw(st.lists(st.sampled_from(flaws), max_size=3, unique=True)) if flaws else ():
        flaw(X, rng)
    return X


@st.composite
def numbers_for(draw, X):
    rng = draw(generators)
    signal = (X[:, :1] - X[:, 0].mean()) / (X[:, 0].std() or 1) * draw(st.sampled_from([0, 1, 100]))
    y = rng.normal(size=(len(X), draw(st.sampled_from([1, 1, 1, 3])))) + signal
    y = y.round() if draw(st.booleans()) else y
    return y.squeeze() + draw(st.sampled_from([0, 0, 100, 1e7]))


@st.composite
def classes_for(draw, X, n_classes=(2, 2, 3, 5)):
    """Every class is present, though one may have only a row or two."""
    count, rng = draw(st.sampled_from(n_classes)), draw(generators)
    y = rng.choice(count, len(X), p=rng.dirichlet(np.full(count, draw(st.sampled_from([1, 50])))))
    y[rng.choice(len(X), count, replace=False)] = range(count)
    return y


@st.composite
def linear_models(draw, *, classifier, alphas=(1.0, 1e3, 1e-3, 1e-6, 0.0)):
    intercept = draw(st.sampled_from([True, True, False]))
    kind = RidgeClassifier if classifier else draw(st.sampled_from([Ridge, LinearRegression]))
    model = kind(fit_intercept=intercept)
    if kind is not LinearRegression:
        model.set_params(alpha=draw(st.sampled_from(alphas)))
    scaler = st.builds(StandardScaler, with_mean=st.booleans(), with_std=st.booleans())
    scaler = draw(st.none() | st.builds(StandardScaler) | scaler)
    return model if scaler is None else make_pipeline(scaler, model)


def splitters(*, stratified):
    """Folds that stay, folds that move with y, and folds that are new at every call."""
    kinds = [model_selection.KFold, *[model_selection.StratifiedKFold] * stratified]
    folds = st.builds(
        lambda kind, count, options: kind(count, **options),
        st.sampled_from(kinds),
        st.integers(2, 5),
        shuffling,
    )
    others = st.one_of(
        random_states.map(
            lambda seed: model_selection.ShuffleSplit(
                3, test_size=3, train_size=0.7, random_state=seed
            )
        ),
        st.builds(model_selection.TimeSeriesSplit, st.just(2)),
        st.builds(
            model_selection.RepeatedStratifiedKFold
            if stratified
            else model_selection.RepeatedKFold,
            n_splits=st.just(2),
            n_repeats=st.just(2),
            random_state=random_states,
        ),
    )
    return st.one_of(st.integers(2, 5), folds, others)


def small_folds():
    """Many folds of a row or a few."""
    many = model_selection.KFold(10, shuffle=True, random_state=0)
    repeated = model_selection.RepeatedKFold(n_splits=6, n_repeats=3, random_state=0)
    return st.sampled_from([model_selection.LeaveOneOut(), many, repeated])


@st.composite
def weighted(draw, model, X):
    """Perhaps give a classifier class weights; return `params`, perhaps with sample weights."""
    steps = dict(getattr(model, "steps", [("", model)]))
    rng, last = draw(generators), list(steps.values())[-1]
    if isinstance(last, RidgeClassifier):
        last.set_params(class_weight=draw(st.sampled_from([None, "balanced", {0: 3.0, 1: 0.5}])))
    if len(steps) > 1 and not last.fit_intercept:
        steps["standardscaler"].set_params(with_mean=False)
    spread, unit = draw(st.sampled_from([0, 0.5, 4])), draw(st.sampled_from([1, 1e-2, 50]))
    weights = rng.lognormal(0, spread, len(X)) * (
        rng.random(len(X)) < draw(st.sampled_from([1, 0.7]))
    )
    weights[0] = weights[0] or 1.0
    names = list(steps)[::-1][: draw(st.integers(0, 2))]
    return {f"{name}__sample_weight".lstrip("_"): unit * weights / weights.mean() for name in names}
