"""Fit and predict linear models when each labelling has folds of its own, LANES fits at a time.

Every fit trains on all the rows that it does not test. `normal_equations` explains Z, `rule` and
`columns`. A `design` is (Z, shift, Z'Z, the count of non-zeros in each column of Z). Fold k of K
is expected near the rows k n / K to (k + 1) n / K, as unshuffled stratified folds are, and
`outside` (float64[K, p + 1, p + 1]) holds Z'Z over all other rows.

`weights` is None, or: each test row's weight in its fold's fit [labellings, m]; each class's Z'Z by
sample weight [labellings or 1, classes, p + 1, p + 1]; each fit's factor for each class
[labellings, folds, classes]; the scaler's weight of each row [n], and its sums of Z and of Z**2
over all rows [2, p + 1].
"""

import numpy as np

from fastcv_kernels import Array
from fastcv_kernels.jit import reordering_kernel
from fastcv_kernels.models.normal_equations import (
    DRIFT,
    GAP,
    KEPT,
    ORIGIN,
    RADIUS,
    SCALE,
    Rule,
    describe,
)
from fastcv_kernels.numerics.cholesky import factor, inverse_diagonal, solve
from fastcv_kernels.numerics.intrinsics import LANES

Design = tuple[Array, Array, Array, Array]
Weights = tuple[Array, Array, Array, Array, Array]
CHUNK = 256
# Subtracting the test rows may cost the total weight this factor of its precision, and no more.
MOST_CANCELLATION = 100
# Up to this bound from the penalty alone, the inverse is not worth computing for a tighter one.
PLAINLY_CONDITIONED = 2e3


@reordering_kernel
def _differences(
    test: Array, start: int, stop: int, marks: Array, changed: Array
) -> tuple[int, int]:
    """List in `changed` the test rows outside start:stop, then the rows inside that are not tested.

    Returns where the two lists end. `marks` (bool[n]) is scratch.
    """
    for row in range(start, stop):
        marks[row] = False
    entering = 0
    for i in range(len(test)):
        marks[test[i]] = True
        changed[entering] = test[i]
        entering += not start <= test[i] < stop
    count = entering
    for row in range(start, stop):
        changed[count] = row
        count += not marks[row]
    return entering, count


@reordering_kernel
def _update(Z: Array, base: Array, rows: Array, loads: Array, scratch: Array, gram: Array) -> None:
    """gram = base, less each row's outer product times its load. `gram` may be `base`."""
    q = Z.shape[1]
    product = scratch[2, :q]
    total, flat, change = gram.reshape(q * q), base.reshape(q * q), product.reshape(q * q)
    for i in range(q * q):
        total[i] = flat[i]
    for first in range(0, len(rows), CHUNK):
        count = min(CHUNK, len(rows) - first)
        plain, signed = scratch[0, :count], scratch[1, :count]
        for i in range(count):
            row, sign = rows[first + i], -loads[first + i]
            for j in range(q):
                plain[i, j] = Z[row, j]
                signed[i, j] = sign * Z[row, j]
        np.dot(plain.T, signed, product)
        for i in range(q * q):
            total[i] += change[i]


@reordering_kernel
def _column_moments(design: Design, test: Array, gram: Array, moments: Array) -> None:
    """Fill `moments` for `describe`, and clear from `gram` what is left of all-zero columns."""
    Z, shift, whole, non_zeros = design
    p = len(shift)
    for j in range(p):
        left = non_zeros[j]
        if 0 < left <= len(test) and gram[j, j] < 1e-9 * whole[j, j]:
            for i in range(len(test)):
                left -= Z[test[i], j] != 0
        if left == 0:
            for i in range(p + 1):
                gram[i, j] = gram[j, i] = 0.0
        moments[0, j], moments[1, j] = gram[p, j], gram[j, j]
        moments[2, j], moments[3, j] = whole[j, j], left == 0


@reordering_kernel
def _mix(grams: Array, factors: Array, gram: Array) -> None:
    """gram = the sum of the classes' grams times their factors."""
    for i in range(len(gram)):
        for j in range(len(gram)):
            gram[i, j] = 0.0
        for code in range(len(factors)):
            for j in range(len(gram)):
                gram[i, j] += factors[code] * grams[code, i, j]


@reordering_kernel
def _scaler_moments(Z: Array, test: Array, loads: Array, whole: Array, moments: Array) -> float:
    """Fill the first three rows of `moments` for a scaler with weights, and return their total."""
    p = Z.shape[1] - 1
    total = whole[0, p]
    for j in range(p):
        moments[0, j], moments[1, j], moments[2, j] = whole[0, j], whole[1, j], whole[1, j]
    for row in test:
        total -= loads[row]
        for j in range(p):
            moments[0, j] -= loads[row] * Z[row, j]
            moments[1, j] -= loads[row] * Z[row, j] * Z[row, j]
    return total if MOST_CANCELLATION * total > whole[0, p] else np.nan


@reordering_kernel
def _training_sums(Z: Array, test: Array, targets: Array, totals: Array, sums: Array) -> None:
    """sums = totals - Z[test]' targets, four rows to a pass."""
    for j in range(len(sums)):
        sums[j] = totals[j]
    whole = len(test) - len(test) % 4
    for i in range(0, whole, 4):
        a, b, c, d = test[i], test[i + 1], test[i + 2], test[i + 3]
        ya, yb, yc, yd = targets[i], targets[i + 1], targets[i + 2], targets[i + 3]
        for j in range(len(sums)):
            sums[j] -= ya * Z[a, j] + yb * Z[b, j] + yc * Z[c, j] + yd * Z[d, j]
    for i in range(whole, len(test)):
        a, ya = test[i], targets[i]
        for j in range(len(sums)):
            sums[j] -= ya * Z[a, j]


@reordering_kernel
def _predict(Z: Array, test: Array, weights: Array, out: Array) -> None:
    """out = Z[test] weights, four rows to a pass. The last pass may repeat a row."""
    last = len(test) - 1
    for i in range(0, len(test), 4):
        second, third, fourth = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b, c, d = test[i], test[second], test[third], test[fourth]
        ya = yb = yc = yd = 0.0
        for j in range(len(weights)):
            ya += weights[j] * Z[a, j]
            yb += weights[j] * Z[b, j]
            yc += weights[j] * Z[c, j]
            yd += weights[j] * Z[d, j]
        out[i], out[second], out[third], out[fourth] = ya, yb, yc, yd


@reordering_kernel
def _assemble(alpha: float, gram: Array, columns: Array, space: Array, lane: int) -> None:
    """Write the lower triangle of the penalised matrix to space[:p, :p, lane]."""
    p = columns.shape[1]
    n = gram[p, p]
    for i in range(p):
        mean, gap, kept = gram[p, i] / n, n * columns[GAP, i], columns[KEPT, i]
        for j in range(i + 1):
            entry = gram[i, j] - mean * gram[p, j] + gap * columns[GAP, j]
            space[i, j, lane] = entry * kept * columns[KEPT, j]
        space[i, i, lane] += alpha * columns[SCALE, i] if kept else 1.0


@reordering_kernel
def _penalty_bound(alpha: float, columns: Array) -> float:
    """A bound on the norm of the inverse matrix, with each column in units of its radius."""
    largest = 0.0
    for j in range(columns.shape[1]):
        largest = max(largest, columns[RADIUS, j] / columns[SCALE, j])
    return largest / alpha if alpha else np.inf


@reordering_kernel
def _inverse_bound(
    tol: float, whole: Array, columns: Array, diagonal: Array, inverse: Array
) -> tuple[float, float]:
    """The same bound from the inverse, and the error of `LinearRegression`'s own SVD."""
    bound = unseen = trace = inverse_trace = 0.0
    for j in range(len(inverse)):
        bound += columns[RADIUS, j] * inverse[j]
        unseen += (1 - columns[KEPT, j]) * whole[j, j]
        trace += columns[KEPT, j] * diagonal[j] / columns[SCALE, j]
        inverse_trace += columns[KEPT, j] * inverse[j] * columns[SCALE, j]
    if tol < 0:
        return bound, 0.0
    condition = abs(trace * inverse_trace)
    error = np.sqrt(condition * bound) + np.sqrt(abs(trace) * unseen) * abs(inverse_trace)
    return bound, error if 4 * tol * tol * condition < 1 else np.inf


@reordering_kernel
def _prepare(
    rule: Rule,
    design: Design,
    outside: Array,
    weights: Weights | None,
    folds: tuple[Array, Array],
    first: int,
    space: Array,
    columns: Array,
    errors: Array,
) -> None:
    """Factor the fits from number `first` on. errors[3, LANES] gets gain, base error and weight."""
    Z, shift, whole, _ = design
    rows, bounds = folds
    (n, q), p, n_folds = Z.shape, len(shift), bounds.shape[1] - 1
    lanes = min(LANES, len(rows) * n_folds - first)
    gram, moments, scratch = np.empty((q, q)), np.empty((4, p)), np.empty((3, CHUNK, q))
    marks, changed = np.empty(n, np.bool_), np.empty(n + 1, np.uint32)
    signs, scaling, before = np.empty(n + 1), np.empty((4, p)), np.empty(q)
    diagonals, inverses = np.empty((p, LANES)), np.empty((p, LANES))
    invert = False
    for lane in range(lanes):
        labelling, fold = divmod(first + lane, n_folds)
        test = rows[labelling, bounds[labelling, fold] : bounds[labelling, fold + 1]]
        if weights is None:
            removed = count = n
            if len(outside):
                start, stop = fold * n // n_folds, (fold + 1) * n // n_folds
                removed, count = _differences(test, start, stop, marks, changed)
            is_near = count < len(test)
            for i in range(min(count, len(test))):
                signs[i] = -1.0 if is_near and i >= removed else 1.0
            base, moved = (outside[fold], changed[:count]) if is_near else (whole, test)
            _update(Z, base, moved, signs, scratch, gram)
            _column_moments(design, test, gram, moments)
            model = scaler = gram[p, p], moments
        else:
            loads, grams, factors, scaler_loads, scaler_sums = weights
            _mix(grams[labelling % len(grams)], factors[labelling, fold], gram)
            for j in range(q):
                before[j] = gram[j, j]
            _update(Z, gram, test, loads[labelling, bounds[labelling, fold] :], scratch, gram)
            _column_moments(design, test, gram, moments)
            for j in range(p):
                moments[2, j] = max(moments[2, j], before[j])
            model = gram[p, p] if MOST_CANCELLATION * gram[p, p] > before[p] else np.nan, moments
            scaler = _scaler_moments(Z, test, scaler_loads, scaler_sums, scaling), scaling
        sound = describe(rule, shift, model, scaler, columns[lane])
        errors[2, lane] = gram[p, p]
        _assemble(rule[0], gram, columns[lane], space, lane)
        for j in range(p):
            diagonals[j, lane] = space[j, j, lane]
        errors[0, lane] = _penalty_bound(rule[0], columns[lane])
        errors[1, lane] = np.sqrt(len(test)) if sound else np.inf
        invert |= errors[0, lane] > PLAINLY_CONDITIONED
    factor(space)
    if invert:
        inverse_diagonal(space, p + 1, inverses)
    for lane in range(lanes):
        if errors[0, lane] > PLAINLY_CONDITIONED:
            own = columns[lane], diagonals[:, lane].copy(), inverses[:, lane].copy()
            errors[0, lane], extra = _inverse_bound(rule[1], whole, *own)
            errors[1, lane] += extra
        errors[0, lane] *= np.sqrt(p)


@reordering_kernel
def _finish(
    columns: Array, solution: Array, mean: float, gain: float, rows: float, weights: Array
) -> float:
    """Fill `weights` for Z, and return the part of the error that grows with them."""
    p = len(solution)
    error = 0.0
    for j in range(p):
        weights[j] = solution[j]
        mean -= columns[ORIGIN, j] * solution[j]
        error += (gain * gain * columns[RADIUS, j] + rows * columns[DRIFT, j]) * solution[j] ** 2
    weights[p] = mean
    return np.sqrt(error)  # type: ignore[no-any-return]


@reordering_kernel
def predict(
    rule: Rule,
    design: Design,
    outside: Array,
    weights: Weights | None,
    folds: tuple[Array, Array],
    targets: tuple[Array, Array, Array, float, float],
    results: tuple[Array, Array],
) -> None:
    """Fill `results`: predictions [labellings, outputs, m] and slack [labellings, folds, outputs].

    `folds` is the test rows (uint32[labellings, m]) and their bounds. `targets` is their values
    (shaped as the predictions) and Z'y over all rows [labellings, folds or 1, outputs, p + 1], both
    weighted, each output's norm, and a `ProductPileUp`. Slack is in roundings.
    """
    Z, (rows, bounds), (tested, totals, norms, by_solution, by_target) = design[0], folds, targets
    predicted, error_bound = results
    n, p, n_folds = len(Z), Z.shape[1] - 1, bounds.shape[1] - 1
    space, columns = np.zeros((p + 2, p, LANES)), np.empty((LANES, 6, p))
    errors, means, vector = np.empty((3, LANES)), np.empty(LANES), np.empty(p + 1)
    for first in range(0, len(rows) * n_folds, LANES):
        _prepare(rule, design, outside, weights, folds, first, space, columns, errors)
        lanes = min(LANES, len(rows) * n_folds - first)
        for output in range(len(norms)):
            for lane in range(lanes):
                labelling, fold = divmod(first + lane, n_folds)
                start, stop = bounds[labelling, fold], bounds[labelling, fold + 1]
                test, values = rows[labelling, start:stop], tested[labelling, output, start:stop]
                total = totals[labelling, fold if totals.shape[1] > 1 else 0, output]
                _training_sums(Z, test, values, total, vector)
                means[lane] = vector[p] / errors[2, lane] if rule[2] else 0.0
                for j in range(p):
                    centred = vector[j] - columns[lane, ORIGIN, j] * vector[p]
                    space[p + 1, j, lane] = centred * columns[lane, KEPT, j]
            solve(space, p + 1)
            for lane in range(lanes):
                labelling, fold = divmod(first + lane, n_folds)
                start, stop = bounds[labelling, fold], bounds[labelling, fold + 1]
                gain, solution, size = errors[0, lane], space[p + 1, :, lane], n * (stop - start)
                error = (by_target * gain + errors[1, lane]) * norms[output]
                gain *= by_solution
                error += _finish(columns[lane], solution, means[lane], gain, size, vector)
                error_bound[labelling, fold, output] = error
                out = predicted[labelling, output, start:stop]
                _predict(Z, rows[labelling, start:stop], vector, out)
