"""`LinearDiscriminantAnalysis`, by its default solver or by lsqr with shrinkage."""

from fastcv.models.discriminant.model import Discriminant

__all__ = ["Discriminant"]
