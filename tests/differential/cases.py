"""Whole calls, drawn at random: a function, an estimator, data, folds and a metric."""

from copy import copy
from dataclasses import dataclass
from zlib import crc32

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import LinAlgWarning
from sklearn import model_selection
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning, UndefinedMetricWarning
from sklearn.feature_selection import SelectKBest, SelectPercentile, f_classif, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoLars, LinearRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import has_fit_parameter

from tests import strategies
from tests.differential.entry_points import other_entry_point
from tests.models.families import FAMILIES, INTERCEPT, WEIGHTS, models
from tests.models.test_linear import BINARY, MULTICLASS, REGRESSION

PENALTIES = [1.0, 1.0, 1e3, 1e-3, 0.0]
LINEAR = st.one_of(
    models(LinearRegression, fit_intercept=INTERCEPT),
    models(Ridge, alpha=PENALTIES, fit_intercept=INTERCEPT),
    models(RidgeClassifier, alpha=PENALTIES, fit_intercept=INTERCEPT, class_weight=WEIGHTS),
)
REFITTED = st.one_of(
    models(DecisionTreeClassifier, max_depth=[2, None], ccp_alpha=[0.01], random_state=[0]),
    models(DecisionTreeRegressor, max_depth=[2, None], ccp_alpha=[0.01], random_state=[0]),
    models(LassoLars, alpha=[0.1]),
)
SOLVED = st.one_of(LINEAR, *FAMILIES.values())
MODELS = SOLVED | REFITTED
# These give probabilities, and compute them in float32 if the features are in that type.
NARROW = st.builds(GaussianNB) | st.builds(LinearDiscriminantAnalysis)
PROBABILITIES = ["neg_log_loss", "neg_brier_score", "roc_auc_ovr", "roc_auc_ovo_weighted"]
OF_ORDER = ["neg_median_absolute_error", "neg_mean_absolute_percentage_error", "neg_max_error"]
AXES = {
    "max_depth": [1, 3, None],
    "alpha": [0.01, 1, 30, 1e3],
    "C": [0.1, 3],
    "n_neighbors": [1, 3, 4],
    "var_smoothing": [1e-9, 0.1],
    "tol": [1e-4, 0.01],
    "fit_intercept": [True, False],
    "verbose": [0],
}
FUNCTIONS = [
    *2 * ["permutation_test_score"],
    *["cross_validate", "cross_val_predict", "learning_curve", "validation_curve", "GridSearchCV"],
]


@dataclass
class Case:
    """The `raised` categories of warning are errors during the call.

    If `is_installed`, the call is to scikit-learn's own name, under `fastcv.install()`. With
    `as_if_large`, the shortcuts for brief jobs are off.
    """

    name: str
    estimator: object
    X: object
    y: object
    keywords: dict
    raised: tuple = ()
    as_if_large: bool = False
    is_installed: bool = False


@st.composite
def cases(draw, *, hostile=False, tall=False, brief=False, bare=False, twist=None, among=None):
    """A `hostile` case has one thing wrong with its data or its index pairs.

    A `tall` one has enough rows for rounding to pile up. A `brief` one has a model with a solver,
    and two folds, permutations and candidates. A `bare` one has no step before the model. A
    `twist` is one of `TWISTS`. `among` is a strategy for the model.
    """
    among = (SOLVED if brief else MODELS) if among is None else among
    model, X = draw(among), draw(strategies.features())
    # Hypothesis often repeats a seed, and would repeat all the choices below with it.
    rng = np.random.default_rng([draw(strategies.seeds), crc32(repr(model).encode() + X.tobytes())])
    if tall:
        X = _tall_features(model, rng)
    elif rng.random() < 0.15:
        X = np.vstack([X + X.std(axis=0) * rng.normal(size=X.shape) for _ in range(7)])
    y = draw((strategies.classes_for if is_classifier(model) else strategies.numbers_for)(X))
    if tall and rng.random() < 0.5:
        y = _with_signal(y, X, rng)
    estimator = make_pipeline(*([] if bare else _leading_steps(model, X, rng)), model)
    case = Case(FUNCTIONS[rng.integers(len(FUNCTIONS))], estimator, X, y, {})
    case.keywords = _folds(draw, case, rng) | _options(case, rng)
    if brief:
        _shorten(case, rng)
    if has_fit_parameter(model, "sample_weight") and rng.random() < 0.2:
        weights = rng.lognormal(size=len(X)) * (rng.random(len(X)) < rng.choice([0.8, 1]))
        case.keywords["params"] = {f"{estimator.steps[-1][0]}__sample_weight": weights}
    if hostile:
        _among(rng, SPOILERS)(case, rng)
    elif is_classifier(model) and rng.random() < 0.3:
        case.y = _among(rng, [np.array(list("edcba")), np.arange(5) * 2.0 - 1])[y]
    if not hostile and np.all(abs(X) < 2**31) and rng.random() < 0.15:
        case.X = X.round().astype(_among(rng, [np.int64, np.int32, bool]))
    case.as_if_large = bool(rng.random() < 0.5)
    if twist:
        TWISTS[twist](case, rng)
    if not sparse.issparse(case.X):
        forms = [np.asarray, np.asarray, np.asfortranarray, pd.DataFrame, _polars]
        case.X = _among(rng, forms)(case.X)
    if len(getattr(case.estimator, "steps", ())) == 1 and rng.random() < 0.85:
        _unwrap(case)
    return case


def _among(rng, options):
    """An even choice. Hypothesis's own favours the first option."""
    return options[rng.integers(len(options))]


def _polars(X):
    return pl.DataFrame(X, orient="row") if X.size else X


def _tall_features(model, rng):
    """As many rows as the real estimator can take in a second or so."""
    is_quadratic = any(
        own in type(model).__name__
        for own in ("SV", "Kernel", "Neighbors", "Tree", "Forest", "Boost")
    )
    n_rows = _among(rng, [1500, 4200] if is_quadratic else [9000, 70_000, 420_000])
    X = rng.normal(size=(n_rows, _among(rng, [1, 2, 4, 7])))
    if rng.random() < 0.5:  # A few values, which do not add up exactly.
        X = (rng.uniform(0, 3, X.shape[1]) < X) + _among(rng, [0.1, 0.1, 3.3, 100.1])
    for flaw in rng.choice(strategies.FLAWS, rng.integers(3), replace=False):
        flaw(X, rng)
    return X[X[:, 0].argsort()] if rng.random() < 0.15 else X


def _with_signal(y, X, rng):
    """Let classes follow the first column; give numbers a few values that recur."""
    if y.dtype.kind == "f":
        return (y > np.quantile(y, _among(rng, [0.5, 0.999]))) + 1.1
    return np.where(rng.random(len(y)) < 0.5, X[:, 0] > X[:, 0].mean(), y)


def _leading_steps(model, X, rng):
    test = f_classif if is_classifier(model) else f_regression
    steps = [SelectKBest(test, k=min(3, X.shape[1])), MinMaxScaler(), PCA(1, svd_solver="full")]
    steps += [SelectPercentile(test, percentile=60), RobustScaler()]
    steps = [own for own in steps if rng.random() < 0.08] + [StandardScaler()] * rng.integers(2)
    if rng.random() < 0.08:
        X[:, 0] = rng.integers(4, size=len(X))
        encoder = OneHotEncoder(handle_unknown=_among(rng, ["ignore", "error"]))
        steps.insert(0, make_column_transformer((encoder, [0]), remainder=MinMaxScaler()))
    elif rng.random() < 0.15:
        X[rng.random(X.shape) < 0.1] = np.nan
        steps.insert(0, SimpleImputer(strategy=_among(rng, ["mean", "median"])))
    return steps


def _folds(draw, case, rng):
    stratified = is_classifier(case.estimator)
    if rng.random() < 0.55:
        is_small = len(case.X) < 25 and rng.random() < 0.3
        usual = strategies.splitters(stratified=stratified)
        return {"cv": draw(strategies.small_folds() if is_small else usual)}
    kinds = [model_selection.GroupKFold, *[model_selection.StratifiedGroupKFold] * stratified]
    splitters = [
        *(kind(int(rng.integers(2, 4)), **draw(strategies.shuffling)) for kind in kinds),
        model_selection.LeaveOneGroupOut(),
        model_selection.GroupShuffleSplit(3, random_state=draw(strategies.random_states)),
    ]
    ids = _among(
        rng, [np.arange(6), rng.integers(-(2**63), 2**63 - 1, 6), np.array(list("qwerty"))]
    )
    return {"cv": _among(rng, splitters), "groups": ids[rng.integers(6, size=len(case.X))]}


def _options(case, rng):
    (step, model), metrics = case.estimator.steps[-1], REGRESSION + OF_ORDER
    if is_classifier(model):
        metrics = MULTICLASS + BINARY * 3 * bool(case.y.max() == 1)
        metrics += PROBABILITIES * 2 * hasattr(model, "predict_proba")
    axis = next(own for own in AXES if own in model.get_params())
    scoring, name = {"scoring": _among(rng, metrics)}, f"{step}__{axis}"
    methods = ["predict", "predict_proba", "predict_log_proba", "decision_function"]
    return {
        "permutation_test_score": scoring | {"n_permutations": 5},
        "cross_validate": {
            "scoring": sorted({_among(rng, metrics[1:]) for _ in range(3)} - {None}),
            "return_train_score": rng.random() < 0.5,
        },
        "cross_val_predict": {"method": _among(rng, [m for m in methods if hasattr(model, m)])},
        "learning_curve": scoring | {"train_sizes": [0.4, 1.0], "shuffle": True, "random_state": 0},
        "validation_curve": scoring | {"param_name": name, "param_range": AXES[axis]},
        "GridSearchCV": scoring | {"param_grid": {name: AXES[axis]}},
    }[case.name]


def _unwrap(case):
    """Replace a pipeline of one step with that step."""
    case.estimator, keywords = case.estimator[0], case.keywords
    if "param_name" in keywords:
        keywords["param_name"] = keywords["param_name"].partition("__")[2]
    for key in keywords.keys() & {"params", "param_grid"}:
        keywords[key] = {name.partition("__")[2]: value for name, value in keywords[key].items()}


def _shorten(case, rng):
    keywords = case.keywords
    if hasattr(keywords["cv"], "n_splits"):
        keywords["cv"] = copy(keywords["cv"])
        keywords["cv"].n_splits = 2
    else:
        keywords["cv"] = model_selection.GroupKFold(2) if "groups" in keywords else 2
    if "n_permutations" in keywords:
        keywords["n_permutations"] = 2
    for holder in (keywords, keywords.get("param_grid", {})):
        for name in [name for name in holder if name == "param_range" or "__" in name]:
            holder[name] = holder[name][rng.integers(2) * (len(holder[name]) > 2) :][:2]


def few_rows(case, rng):
    count = rng.integers(4)
    case.X, case.y = case.X[:count], case.y[:count]
    if "groups" in case.keywords:
        case.keywords["groups"] = case.keywords["groups"][:count]


def no_columns(case, rng):
    case.X = case.X[:, :0]


def unequal_lengths(case, rng):
    def changed(values):
        return values[:-1] if rng.random() < 0.5 else np.concatenate([values, values[:9]])

    params = case.keywords.get("params", {})
    if params:
        params.update({name: changed(values) for name, values in params.items()})
    elif "groups" in case.keywords and rng.random() < 0.5:
        case.keywords["groups"] = changed(case.keywords["groups"])
    else:
        case.y = changed(case.y)


def odd_number(case, rng):
    case.y = case.y.astype(float)
    table = _among(rng, [case.X, case.y, *case.keywords.get("params", {}).values()])
    table.flat[rng.integers(table.size)] = rng.choice([np.nan, np.inf, -np.inf, 1e300, 1e-320])


def extreme_integers(case, rng):
    ends = np.array([-(2**63), 2**63 - 1, 2**53 + 1, 2**53, -1])
    if is_classifier(case.estimator):
        case.y = _among(rng, [ends, ends.view(np.uint64)])[case.y]
    else:
        case.X = ends[rng.integers(len(ends), size=case.X.shape)]


def odd_pairs(case, rng):
    n = len(case.X)
    forms = [
        lambda rows: rows - n,
        lambda rows: rows.repeat(2),
        lambda rows: np.append(rows, rng.integers(n, size=3)),
        lambda rows: np.append(rows, rng.choice([n, -n - 1, 2**32, 2**62])),
        lambda rows: rows[::-1].astype(np.uint16),
        lambda rows: rows[:0],
    ]
    if case.name not in ("learning_curve", "cross_val_predict"):  # These differ on purpose.
        forms += [lambda rows: np.isin(np.arange(n), rows), lambda rows: np.ones(n + 1, bool)]
    pairs = [list(pair) for pair in model_selection.KFold(3).split(case.X)]
    for _ in range(rng.integers(1, 3)):
        pair, side = pairs[rng.integers(3)], rng.integers(2)
        if pair[side].dtype == np.intp:
            pair[side] = _among(rng, forms)(pair[side])
    case.keywords.pop("groups", None)
    case.keywords["cv"] = pairs


SPOILERS = [few_rows, no_columns, unequal_lengths, odd_number, extreme_integers, *3 * [odd_pairs]]


def invalid_candidates(case, rng):
    """A grid over two parameters, some of whose values or pairs cannot be fitted."""
    step, model = case.estimator.steps[-1]
    params = model.get_params()
    names = rng.permutation([name for name in ODD_AXES | AXES if name in params])[:2]
    grid = {f"{step}__{name}": (AXES | ODD_AXES)[name] for name in names}
    for name in (
        "n_permutations",
        "return_train_score",
        "method",
        "train_sizes",
        "shuffle",
        "random_state",
        "param_name",
        "param_range",
    ):
        case.keywords.pop(name, None)
    scoring = case.keywords.get("scoring")
    case.name = "GridSearchCV"
    case.keywords |= {
        "param_grid": grid,
        "scoring": scoring[0] if isinstance(scoring, list) else scoring,
    }


def unseeded(case, rng):
    """Whatever can draw from NumPy's global generator may do so. Both sides seed it alike."""
    model, cv = case.estimator[-1], case.keywords["cv"]
    model.set_params(**{name: None for name in model.get_params() if name.endswith("random_state")})
    if hasattr(cv, "random_state") and rng.random() < 0.4:
        cv.random_state = None
    if case.name in ("permutation_test_score", "learning_curve") and rng.random() < 0.3:
        case.keywords["random_state"] = None


def narrow_floats(case, rng):
    with np.errstate(over="ignore"):
        case.X = case.X.astype(np.float32)
    if case.y.dtype.kind == "f" and rng.random() < 0.5:
        case.y = case.y.astype(np.float32)


def wide_narrow_floats(case, rng):
    """Many columns of one kind, as in a scan or an assay, and enough fits to meet a rare one."""
    noise = rng.normal(size=(len(case.X), _among(rng, [40, 150, 600])))
    case.X = _among(rng, [noise, noise, noise + 100, 1.0 * (noise > 1)])
    if "n_permutations" in case.keywords:
        case.keywords["n_permutations"] = 20
    narrow_floats(case, rng)


def sparse_features(case, rng):
    case.estimator.steps[:-1] = [("scaler", StandardScaler(with_mean=False))] * rng.integers(2)
    kept = np.nan_to_num(case.X) * (rng.random(case.X.shape) < 0.6)
    case.X = _among(rng, [sparse.csr_array, sparse.csr_matrix, sparse.csc_array])(kept)


def repeated_rows(case, rng):
    case.X = case.X[rng.integers(len(case.X) // 2 + 1, size=len(case.X))]


def warnings_as_errors(case, rng):
    case.raised = _among(
        rng, [(UndefinedMetricWarning, ConvergenceWarning, LinAlgWarning), (Warning,)]
    )


ODD_AXES = {
    "algorithm": ["brute", "kd_tree", "ball_tree"],
    "metric": ["euclidean", "cosine", "chebyshev"],
    "n_neighbors": [3, 0, 10_000],
    "alpha": [1, -1, 0],
    "C": [1, 0, 3],
    "shrinkage": [None, 0.3, "auto"],
    "kernel": ["linear", "rbf", "none"],
    "class_weight": [None, {9: 2}, "balanced"],
    "priors": [None, [0.3, 0.7], [0.5, 0.6]],
    "gcv_mode": ["eigen", "svd", "none"],
    "fit_intercept": [True, "no", False],
}
TWISTS = {
    twist.__name__: twist
    for twist in (
        invalid_candidates,
        unseeded,
        narrow_floats,
        wide_narrow_floats,
        warnings_as_errors,
        sparse_features,
        repeated_rows,
        other_entry_point,
    )
}
