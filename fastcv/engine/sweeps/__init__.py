"""Fit the real labelling's folds, under any number of candidates and training sizes."""

from fastcv.engine.sweeps.contest import Contest
from fastcv.engine.sweeps.refitted import Record, fit_incrementally
from fastcv.engine.sweeps.request import Fits, Request, Response
from fastcv.engine.sweeps.run import sweep
from fastcv.engine.sweeps.ties import settle_ties

__all__ = [
    "Contest",
    "Fits",
    "Record",
    "Request",
    "Response",
    "fit_incrementally",
    "settle_ties",
    "sweep",
]
