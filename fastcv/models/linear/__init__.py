"""`LinearRegression`, `Ridge` and `RidgeClassifier`, alone or after a `StandardScaler`."""

from fastcv.models.linear.model import Linear

__all__ = ["Linear"]
