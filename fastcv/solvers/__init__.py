"""Batched stand-ins for estimators and pipelines. `families.py` lists the models."""

from fastcv.solvers.data import Data, DeclinedError, Targets
from fastcv.solvers.leading import blind_outputs, size_of, transform, trial_rows
from fastcv.solvers.likeness import likeness
from fastcv.solvers.links import Link, Probabilities
from fastcv.solvers.protocol import ROUNDING, Model, Piece, Plan, Predictions, Solver, Sweep
from fastcv.solvers.recipe import Recipe
from fastcv.solvers.steps import params_by_step, split_steps
from fastcv.solvers.tables import widened

__all__ = [
    "ROUNDING",
    "Data",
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
    "blind_outputs",
    "likeness",
    "params_by_step",
    "size_of",
    "split_steps",
    "transform",
    "trial_rows",
    "widened",
]
