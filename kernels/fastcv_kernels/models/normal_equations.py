"""The normal equations of one least squares or ridge fit, built from sums over its rows.

A scaler may come before the model. The features are Z = X - shift, with a last column of ones. A
`gram` is Z'Z over the training rows, float64[p + 1, p + 1]. A `rule` is (alpha, tol, fit_intercept,
with_mean, with_std), where tol is `LinearRegression`'s cut-off for singular values, and is negative
for a ridge.

`columns` is float64[6, p], and says for each feature:

- ORIGIN: the value of Z that the model sees as zero;
- GAP: the training mean minus that origin;
- SCALE: the square of the scaler's divisor;
- KEPT: 0 if the model sees only zeros there, else 1;
- RADIUS: the squared magnitude of the numbers whose rounding errors enter the feature's equation;
- DRIFT: the square of the offset that the real estimator carries through its predictions.

The penalised matrix is in the units of X, so a scaler changes only the penalty. A column that is
not kept gets a row of the identity. For that matrix A in the scaler's units, trace(A) times
trace(inverse of A) bounds the condition number. `LinearRegression`'s SVD gives a column that is not
kept a weight of up to sqrt(trace(A)) trace(inverse of A) roundings of |y|.
"""

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel

Rule = tuple[float, float, bool, bool, bool]
Moments = tuple[float, Array]
ORIGIN, GAP, SCALE, KEPT, RADIUS, DRIFT = range(6)
EPS = 2.0**-52


@reordering_kernel
def describe(rule: Rule, shift: Array, model: Moments, scaler: Moments, columns: Array) -> bool:
    """Fill `columns`. Return False if rounding decides how the real estimator treats a column.

    The model and the scaler may weight the rows differently. `model` and `scaler` each hold the
    total weight of the rows and a float64[4, p] array, which gives for each column:

    - its sum;
    - its sum of squares;
    - its sum of squares before any test rows were subtracted (the same number, if none were);
    - 1 if it is exactly constant.
    """
    alpha, tol, fit_intercept, with_mean, with_std = rule
    centred = fit_intercept or with_mean
    (n, moments), (seen, scaling) = model, scaler
    sound, residue, trace = n > 0 and seen > 0, -1.0, 0.0
    for j in range(len(shift)):
        mean, constant = moments[0, j] / n, moments[3, j] != 0
        variance = 0.0 if constant else moments[1, j] / n - mean * mean
        level = mean + shift[j]
        middle = scaling[0, j] / seen
        spread, scaled = scaling[1, j] / seen - middle * middle, with_std and not constant
        # The scaler calls a column constant if its variance is no more than this.
        rounding = (max(n, seen) * EPS * (middle + shift[j])) ** 2
        if scaled and not spread > 4 * rounding + 1e-250:
            sound = False
        dropped = constant and (centred or level == 0)
        if dropped:
            residue = max(residue, n * rounding)
            sound = sound and (fit_intercept or level == 0)
        gap, scale = (0.0 if centred else level), (spread if scaled else 1.0)
        drift = 0.0 if with_mean and fit_intercept else level * level
        radius = moments[2, j] + n * gap * gap + alpha * (scale + with_std * scaling[2, j] / seen)
        # The error of the scaler's mean is multiplied by the sum of y.
        if with_mean and not fit_intercept:
            radius += n * (1 + n / 100) * drift
        columns[ORIGIN, j] = mean if centred else -shift[j]
        columns[GAP, j], columns[SCALE, j], columns[KEPT, j] = gap, scale, not dropped
        columns[RADIUS, j] = 0.0 if dropped else radius + drift * with_std
        columns[DRIFT, j] = drift
        trace += n * (variance + gap * gap) / scale
    # The residue that centring leaves in a constant column must be negligible beside the penalty,
    # or fall below the cut-off for singular values.
    return sound and residue < 1e-6 * (alpha if tol < 0 else tol * tol * trace / len(shift))
