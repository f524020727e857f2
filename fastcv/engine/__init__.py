"""Score an estimator on many labellings: choose a route, cut blocks, dispatch them."""

from fastcv.engine.evaluation import evaluate
from fastcv.engine.job import Job
from fastcv.engine.permutations import Permutations
from fastcv.engine.routes import Explanation, choose_route, explain

__all__ = ["Explanation", "Job", "Permutations", "choose_route", "evaluate", "explain"]
