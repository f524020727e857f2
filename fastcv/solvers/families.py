"""The model families that have a solver. A new one is a subclass of `Model`, listed here."""

from fastcv.solvers.bayes import NaiveBayes
from fastcv.solvers.discriminant import Discriminant
from fastcv.solvers.kernel_ridge import KernelRegression
from fastcv.solvers.linear import Linear
from fastcv.solvers.logistic import Logistic
from fastcv.solvers.neighbours import Neighbours
from fastcv.solvers.protocol import Model
from fastcv.solvers.svm import SupportVectors
from fastcv.solvers.tuned_ridge import TunedRidge

FAMILIES: tuple[type[Model], ...] = (
    Linear,
    TunedRidge,
    KernelRegression,
    Logistic,
    SupportVectors,
    Discriminant,
    NaiveBayes,
    Neighbours,
)
