"""For each family of solver, a strategy for its estimators."""

import numpy as np
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import ElasticNet, Lasso, LogisticRegression, RidgeClassifierCV, RidgeCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from tests.parity import IS_BEFORE_1_10


def models(kind, **options):
    return st.builds(kind, **{name: st.sampled_from(values) for name, values in options.items()})


WEIGHTS = [None, None, "balanced", {0: 3.0, 1: 0.5}]
INTERCEPT = [True, True, False]
ALPHAS = [(0.1, 1.0, 10.0), np.logspace(-4, 4, 5), [2.0]]
# A limit on iterations keeps libsvm from spending hours on unscaled data.
SVM = {
    "kernel": ["linear", "rbf", "rbf", "poly", "sigmoid"],
    "C": [0.05, 1, 20],
    "gamma": ["scale", "scale", "auto", 0.02],
    "coef0": [0, 0.7],
    "max_iter": [20_000],
}
DESCENT = {
    "alpha": [1, 0.1, 0.001],
    "fit_intercept": INTERCEPT,
    "positive": [False, False, True],
    "max_iter": [1000, 1000, 5],
    "random_state": [0],
}
NEIGHBOURS = {
    "n_neighbors": [1, 2, 5],
    "weights": ["uniform", "uniform", "distance"],
    "algorithm": ["auto", "auto", "brute", "kd_tree"],
    "metric": ["minkowski", "minkowski", "euclidean", "manhattan"],
}
PENALTY = (
    {"C": [0.01, 1, 1, 30, 1000, np.inf]}
    if IS_BEFORE_1_10
    else {"alpha": [100, 1, 1, 0.03, 0.001, 0]}
)
GROWTH = {
    "max_depth": [None, 2, 5],
    "max_features": [None, "sqrt", "log2", 0.6, 2],
    "max_leaf_nodes": [None, None, None, 4, 25],
    "min_impurity_decrease": [0.0, 0.0, 0.0, 0.004],
    "min_samples_leaf": [1, 1, 3, 0.04],
    "min_samples_split": [2, 2, 7, 0.2],
    "min_weight_fraction_leaf": [0.0, 0.0, 0.0, 0.05],
    "random_state": [0, 1, 2**32 - 1],
}
CRITERIA = {"criterion": ["gini", "entropy", "log_loss"]}
TREE = {**GROWTH, "splitter": ["best", "best", "random"]}
DRAWN = {
    **GROWTH,
    "n_estimators": [1, 4],
    "bootstrap": [True],
    "max_samples": [None, None, 0.8, 30],
}
UNDRAWN = {**GROWTH, "n_estimators": [3], "bootstrap": [False]}
FOREST_WEIGHTS = {"class_weight": [*WEIGHTS, "balanced_subsample", {}]}
STAGES = {
    **GROWTH,
    "n_estimators": [1, 6],
    "learning_rate": [0.1, 1],
    "subsample": [1.0, 1.0, 0.6],
    "init": [None, None, "zero"],
}
FORESTS = st.one_of(
    models(tree.DecisionTreeClassifier, **TREE, **CRITERIA, class_weight=WEIGHTS),
    models(tree.DecisionTreeRegressor, **TREE),
    models(ensemble.RandomForestClassifier, **DRAWN, **CRITERIA, **FOREST_WEIGHTS),
    models(ensemble.RandomForestRegressor, **DRAWN),
    models(ensemble.ExtraTreesClassifier, **UNDRAWN, **CRITERIA, **FOREST_WEIGHTS),
    models(ensemble.ExtraTreesRegressor, **UNDRAWN),
)
BOOSTING = models(ensemble.GradientBoostingClassifier, **STAGES) | models(
    ensemble.GradientBoostingRegressor,
    **STAGES,
    loss=["squared_error", "squared_error", "absolute_error", "huber", "quantile"],
)
LIBLINEAR = {
    "C": [0.01, 1, 20],
    "fit_intercept": INTERCEPT,
    "intercept_scaling": [1, 5.0],
    "max_iter": [1000, 1000, 3],
    "random_state": [0, 7],
}
FAMILIES = {
    "liblinear": models(
        LinearSVC,
        **LIBLINEAR,
        class_weight=WEIGHTS,
        dual=["auto", True],
        loss=["hinge", "squared_hinge"],
    )
    | models(LinearSVC, **LIBLINEAR, class_weight=WEIGHTS, penalty=["l1", "l2"])
    | models(
        LinearSVR,
        **LIBLINEAR,
        epsilon=[0, 0.3],
        loss=["epsilon_insensitive", "squared_epsilon_insensitive"],
    ),
    "pls": models(PLSRegression, n_components=[1, 2, 5], scale=[True, True, False]),
    "forests": FORESTS,
    "boosting": BOOSTING,
    "logistic": models(
        LogisticRegression,
        **PENALTY,
        class_weight=WEIGHTS,
        fit_intercept=INTERCEPT,
        tol=[1e-4, 1e-4, 1e-2, 1e-8],
        max_iter=[100, 100, 8, 1000],
    ),
    "elastic_net": models(Lasso, **DESCENT) | models(ElasticNet, **DESCENT, l1_ratio=[0.5, 0.1]),
    "svm": models(SVC, **SVM, class_weight=WEIGHTS, break_ties=[False, True], random_state=[0])
    | models(SVR, **SVM, epsilon=[0.1, 0.5]),
    "discriminant": models(LinearDiscriminantAnalysis, tol=[1e-4, 1e-4, 0.1])
    | models(LinearDiscriminantAnalysis, solver=["lsqr"], shrinkage=[None, "auto", "auto", 0.2, 1]),
    "bayes": models(GaussianNB, var_smoothing=[1e-9, 1e-9, 0.1, 0]),
    "discrete_bayes": models(
        BernoulliNB, alpha=[1, 0.01], binarize=[0.0, 0.5], fit_prior=INTERCEPT
    ),
    "neighbours": models(KNeighborsClassifier, **NEIGHBOURS)
    | models(KNeighborsRegressor, **NEIGHBOURS),
    "kernel_ridge": models(
        KernelRidge,
        kernel=["linear", "rbf", "poly", "laplacian", "cosine"],
        alpha=[1, 1, 1e-4, 100],
        gamma=[None, 0.03],
    ),
    "tuned_ridge": models(RidgeCV, alphas=ALPHAS, fit_intercept=INTERCEPT, gcv_mode=[None, "svd"])
    | models(RidgeClassifierCV, alphas=ALPHAS, fit_intercept=INTERCEPT, class_weight=WEIGHTS),
}
FAMILIES["one_vs_rest"] = st.builds(
    OneVsRestClassifier,
    st.one_of(
        *(FAMILIES[name] for name in FAMILIES if name not in ("pls", "elastic_net", "kernel_ridge"))
    ).filter(is_classifier),
)
