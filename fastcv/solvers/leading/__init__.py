"""A pipeline's leading steps, as stages that give the model a table for each fit."""

from fastcv.solvers.leading.planning import blind_outputs, plan_stages
from fastcv.solvers.leading.preparing import Scaling
from fastcv.solvers.leading.staged import solver_after
from fastcv.solvers.leading.trial import trial_rows, unseen

__all__ = ["Scaling", "blind_outputs", "plan_stages", "solver_after", "trial_rows", "unseen"]
