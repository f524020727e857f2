"""Recognise the steps whose output is known not to depend on y, randomness or earlier fits."""

from collections.abc import Iterator
from typing import Any

from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, KernelPCA, TruncatedSVD
from sklearn.feature_extraction import text
from sklearn.feature_selection import SelectKBest, SelectPercentile, VarianceThreshold
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline

from fastcv._compat.estimators import has_callbacks
from fastcv._compat.pipelines import is_sampler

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
# Steps that compute each row's output by the same arithmetic, wherever the row lies.
_ROW_BY_ROW = (
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.OneHotEncoder,
    preprocessing.OrdinalEncoder,
    preprocessing.PolynomialFeatures,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
    SimpleImputer,
    SelectKBest,
    SelectPercentile,
    VarianceThreshold,
    text.CountVectorizer,
    text.TfidfTransformer,
    text.TfidfVectorizer,
)


def is_unsupervised(step: Any, *, on_trust: bool = True) -> bool:
    """`on_trust` also counts the user's own steps whose very class says that it ignores y."""
    return all(
        not (has_callbacks(part) or getattr(part, "verbose", False))
        and (_is_known(part) or (on_trust and vars(type(part)).get("fastcv_ignores_y") is True))
        for part in _parts(step)
    )


def treats_rows_alike(step: Any) -> bool:
    """Whether equal rows are sure to come out equal to the last bit."""
    return all(type(part) in (*_MEMBERS, *_ROW_BY_ROW) or is_sampler(part) for part in _parts(step))


def _is_known(step: Any) -> bool:
    if type(step) is preprocessing.FunctionTransformer:
        return step.func is None or type(step.func).__name__ == "ufunc"
    return type(step) in (*_MEMBERS, *_UNSUPERVISED)


def _parts(step: Any) -> Iterator[Any]:
    """The step and all those inside it, if they do anything."""
    if not (step is None or isinstance(step, str)):
        yield step
    if type(step) in _MEMBERS:
        members = [member[1] for member in getattr(step, _MEMBERS[type(step)])]
        for member in [*members, getattr(step, "remainder", None)]:
            yield from _parts(member)
