"""Score an estimator on folds, candidates or labellings: choose a route, and run it."""

from fastcv.engine.evaluation import Evaluation, evaluate, observe_like, route_for
from fastcv.engine.exchanges import Exchange
from fastcv.engine.explain import explain
from fastcv.engine.job import Job, Terms
from fastcv.engine.labellings import Labellings
from fastcv.engine.observed import Observed
from fastcv.engine.permutations import Permutations
from fastcv.engine.progress import progress_bar
from fastcv.engine.routes import Explanation, Needs, Route
from fastcv.engine.routing import route_grouped, route_params
from fastcv.engine.store import Store, opened_store
from fastcv.engine.sweeps import (
    Contest,
    Fits,
    Record,
    Request,
    Response,
    fit_incrementally,
    settle_ties,
    sweep,
)
from fastcv.engine.workers import Workers
from fastcv.naming import publish

__all__ = [
    "Contest",
    "Evaluation",
    "Exchange",
    "Explanation",
    "Fits",
    "Job",
    "Labellings",
    "Needs",
    "Observed",
    "Permutations",
    "Record",
    "Request",
    "Response",
    "Route",
    "Store",
    "Terms",
    "Workers",
    "evaluate",
    "explain",
    "fit_incrementally",
    "observe_like",
    "opened_store",
    "progress_bar",
    "route_for",
    "route_grouped",
    "route_params",
    "settle_ties",
    "sweep",
]


publish(globals())
