"""SciPy's compiled L-BFGS-B, and the compiled losses that scikit-learn gives it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from fastcv._compat import as_scikit_learn, optional
from fastcv_kernels import Array

_setulb = optional("scipy.optimize._lbfgsb.setulb")
_statuses = optional("scipy.optimize._lbfgsb_py.status_messages")
_reasons = optional("scipy.optimize._lbfgsb_py.task_messages")
_check_result = optional("sklearn.utils.optimize._check_optimize_result")
_advice = optional("sklearn.linear_model._logistic._LOGISTIC_SOLVER_CONVERGENCE_MSG")
_Binomial = optional("sklearn._loss._loss.CyHalfBinomialLoss")
_Multinomial = optional("sklearn._loss._loss.CyHalfMultinomialLoss")

# The settings that `LogisticRegression` uses.
_MEMORY, _LEAST_DECREASE, _MOST_TRIALS, _MOST_EVALUATIONS = 10, 64.0, 50, 15_000
# SciPy's codes for what the optimiser wants next, and for why it was stopped.
_NEXT_ITERATION, _EVALUATE, _CONVERGED, _STOPPED = 1, 3, 4, 5
_TOO_MANY_ITERATIONS, _TOO_MANY_EVALUATIONS = 504, 502


def is_available() -> bool:
    return all((_setulb, _statuses, _reasons, _check_result, _advice, _Binomial, _Multinomial))


def row_losses(n_outputs: int) -> Callable[..., None]:
    """A function of y, the decisions and the weights that fills its last two arguments.

    Those receive each row's loss, and its derivatives.
    """
    return (_Binomial if n_outputs == 1 else _Multinomial)().loss_gradient  # type: ignore[no-any-return]


def minimise(
    evaluate: Callable[[], float], point: Array, gradient: Array, tol: float, max_iter: int
) -> Any:
    """Move `point` to the minimum. Return None, or a result for `warn_of` if it did not converge.

    `evaluate` returns the value at `point`, and fills `gradient`.
    """
    size, value, n_iterations, n_evaluations, last = len(point), 0.0, 0, 0, b""
    unbounded = np.zeros(size), np.zeros(size), np.zeros(size, np.int32)
    space = np.zeros((2 * _MEMORY + 5) * size + (11 * _MEMORY + 8) * _MEMORY)
    places, task, flags, counters, search = (np.zeros(n, np.int32) for n in (3 * size, 2, 4, 44, 2))
    rest = _LEAST_DECREASE, tol, space, places, task, flags, counters, np.zeros(29), _MOST_TRIALS
    while True:
        _setulb(_MEMORY, point, *unbounded, value, gradient, *rest, search)
        if (wanted := task.item(0)) == _EVALUATE:
            n_evaluations += last != (last := point.tobytes())
            value = evaluate()
        elif wanted != _NEXT_ITERATION:
            break
        elif (n_iterations := n_iterations + 1) >= max_iter:
            task[:] = _STOPPED, _TOO_MANY_ITERATIONS
        elif n_evaluations > _MOST_EVALUATIONS:
            task[:] = _STOPPED, _TOO_MANY_EVALUATIONS
    if wanted == _CONVERGED:
        return None
    message = f"{_statuses[wanted]}: {_reasons[task[1]]}"
    return OptimizeResult(status=1 if wanted == _STOPPED else 2, nit=n_iterations, message=message)


def warn_of(result: Any, max_iter: int) -> None:
    """Give the `ConvergenceWarning` that `LogisticRegression` would."""
    as_scikit_learn(_check_result, "lbfgs", result, max_iter, extra_warning_msg=_advice)
