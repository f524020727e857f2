"""Batched stand-ins for estimators and pipelines. `families.py` lists the models."""

from fastcv.solvers.data import DeclinedError, Targets
from fastcv.solvers.leading import trial_rows, unseen
from fastcv.solvers.links import Link, Probabilities
from fastcv.solvers.protocol import Model, Piece, Plan, Predictions, Solver, Sweep
from fastcv.solvers.recipe import Recipe
from fastcv.solvers.steps import params_by_step
from fastcv.solvers.tables import widened

__all__ = [
    "DeclinedError",
    "Link",
    "Model",
    "Piece",
    "Plan",
    "Predictions",
    "Probabilities",
    "Recipe",
    "Solver",
    "Sweep",
    "Targets",
    "params_by_step",
    "trial_rows",
    "unseen",
    "widened",
]
