"""Recognise the steps whose output is known not to depend on y, randomness or earlier fits."""

from typing import Any

from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, KernelPCA, TruncatedSVD
from sklearn.feature_extraction import text
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from fastcv._compat.estimators import has_callbacks

# Steps with a `random_state` can be listed, because fastcv detects a fit that draws from the global
# random generator.
_UNSUPERVISED = (
    preprocessing.Binarizer,
    preprocessing.KBinsDiscretizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.Normalizer,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PolynomialFeatures,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.SplineTransformer,
    preprocessing.StandardScaler,
    KNNImputer,
    MissingIndicator,
    SimpleImputer,
    KernelPCA,
    PCA,
    TruncatedSVD,
    VarianceThreshold,
    text.CountVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
)
_MEMBERS = {Pipeline: "steps", FeatureUnion: "transformer_list", ColumnTransformer: "transformers"}


def is_unsupervised(step: Any) -> bool:
    if step is None or isinstance(step, str):
        return True
    if has_callbacks(step) or getattr(step, "verbose", False):
        return False
    if type(step) in _MEMBERS:
        members = [member[1] for member in getattr(step, _MEMBERS[type(step)])]
        return all(map(is_unsupervised, [*members, getattr(step, "remainder", None)]))
    if type(step) is preprocessing.FunctionTransformer:
        return step.func is None or type(step.func).__name__ == "ufunc"
    return type(step) in _UNSUPERVISED
