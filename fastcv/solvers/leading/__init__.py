"""A pipeline's leading steps, as stages that give the model a table for each fit."""

from fastcv.solvers.leading.planning import blind_outputs, plan_stages, trial_rows, unseen
from fastcv.solvers.leading.preparing import Scaling
from fastcv.solvers.leading.staged import solver_after

__all__ = ["Scaling", "blind_outputs", "plan_stages", "solver_after", "trial_rows", "unseen"]
