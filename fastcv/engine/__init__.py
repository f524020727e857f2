"""Score an estimator on folds, candidates or labellings: choose a route, and run it."""

from fastcv.engine.evaluation import evaluate
from fastcv.engine.explain import explain
from fastcv.engine.job import Job
from fastcv.engine.permutations import Permutations
from fastcv.engine.routes import Explanation
from fastcv.engine.routing import route_params
from fastcv.engine.sweeps import Fits, Request, fit_incrementally, sweep
from fastcv.engine.workers import Workers

__all__ = [
    "Explanation",
    "Fits",
    "Job",
    "Permutations",
    "Request",
    "Workers",
    "evaluate",
    "explain",
    "fit_incrementally",
    "route_params",
    "sweep",
]
