"""`LinearDiscriminantAnalysis`, by its default solver or by lsqr with shrinkage."""

from fastcv.solvers.discriminant.model import Discriminant

__all__ = ["Discriminant"]
