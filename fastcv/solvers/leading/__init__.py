"""A pipeline's leading steps, as stages that give the model a table for each fit."""

from fastcv.solvers.leading.planning import blind_outputs, plan_stages
from fastcv.solvers.leading.preparing import Scaling
from fastcv.solvers.leading.real import size_of, transform
from fastcv.solvers.leading.staged import solver_after
from fastcv.solvers.leading.trial import trial_rows

__all__ = [
    "Scaling",
    "blind_outputs",
    "plan_stages",
    "size_of",
    "solver_after",
    "transform",
    "trial_rows",
]
