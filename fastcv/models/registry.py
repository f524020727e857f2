"""The model families that have a solver. A new one is a subclass of `Model`, listed here."""

from fastcv.models.base import Model
from fastcv.models.bayes import NaiveBayes
from fastcv.models.discrete_bayes import DiscreteBayes
from fastcv.models.discriminant import Discriminant
from fastcv.models.elastic_net import CoordinateDescent
from fastcv.models.kernel_ridge import KernelRegression
from fastcv.models.liblinear import Liblinear
from fastcv.models.linear import Linear
from fastcv.models.logistic import Logistic
from fastcv.models.neighbours import Neighbours
from fastcv.models.pls import PartialLeastSquares
from fastcv.models.svm import SupportVectors
from fastcv.models.trees import Boosting, Forest
from fastcv.models.tuned_ridge import TunedRidge

FAMILIES: tuple[type[Model], ...] = (
    Linear,
    TunedRidge,
    KernelRegression,
    CoordinateDescent,
    PartialLeastSquares,
    Liblinear,
    Logistic,
    SupportVectors,
    Discriminant,
    NaiveBayes,
    DiscreteBayes,
    Neighbours,
    Forest,
    Boosting,
)
