"""Fit the real labelling's folds, under any number of candidates and training sizes."""

from fastcv.engine.sweeps.refitted import fit_incrementally
from fastcv.engine.sweeps.request import Fits, Request
from fastcv.engine.sweeps.run import sweep

__all__ = ["Fits", "Request", "fit_incrementally", "sweep"]
