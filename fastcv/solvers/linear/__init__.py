"""`LinearRegression`, `Ridge` and `RidgeClassifier`, alone or after a `StandardScaler`."""

from fastcv.solvers.linear.model import ESTIMATORS, recognise

__all__ = ["ESTIMATORS", "recognise"]
