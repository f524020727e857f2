"""Fit and predict linear models on folds that change with each permutation, LANES fits at a time.

Every fit trains on all the rows that it does not test. `normal_equations` explains Z, `rule` and
`columns`. A `design` is (Z, shift, Z'Z, the count of non-zeros in each column of Z).

Fold k of K is expected to test roughly the rows k n / K to (k + 1) n / K, as unshuffled stratified
folds do. `outside` (float64[K, p + 1, p + 1]) holds Z'Z over the rows outside each such range.

`weights` is None, or a tuple of:

- each test row's weight in its fold's fit, [permutations, m];
- each class's Z'Z under the sample weights, [permutations or 1, classes, p + 1, p + 1];
- each fit's factor for each class, [permutations, folds, classes];
- the weight that the scaler gives each row, [n];
- the scaler's weighted sums of Z and of Z**2 over all rows, [2, p + 1].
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
# Subtracting the test rows from the total weight may lose at most this factor of precision.
MOST_CANCELLATION = 100
# If the penalty alone gives a bound below this, a tighter one is not worth computing the inverse.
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
    """Set `gram` to `base` minus each row's outer product times its weight in `loads`.

    `gram` and `base` may be the same array.
    """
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
    """Fill `moments` for `describe`. In `gram`, clear the residue of all-zero columns."""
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
    """Fill the first three rows of `moments` for a weighted scaler. Return the total weight."""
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
    """Bound the inverse matrix's norm from the penalty, with each column in units of its RADIUS."""
    largest = 0.0
    for j in range(columns.shape[1]):
        largest = max(largest, columns[RADIUS, j] / columns[SCALE, j])
    return largest / alpha if alpha else np.inf


@reordering_kernel
def _inverse_bound(
    tol: float, whole: Array, columns: Array, diagonal: Array, inverse: Array
) -> tuple[float, float]:
    """Bound the norm as `_penalty_bound` does, but from the diagonal of the inverse.

    Also returns the error of the SVD that `LinearRegression` itself runs.
    """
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
    """Build and factor the equations of up to LANES fits, starting with fit number `first`.

    errors[3, LANES] receives each fit's error amplification (its gain), its base error, and the
    total weight of its training rows.
    """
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
        permutation, fold = divmod(first + lane, n_folds)
        test = rows[permutation, bounds[permutation, fold] : bounds[permutation, fold + 1]]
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
            _mix(grams[permutation % len(grams)], factors[permutation, fold], gram)
            for j in range(q):
                before[j] = gram[j, j]
            _update(Z, gram, test, loads[permutation, bounds[permutation, fold] :], scratch, gram)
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
            lane_arrays = columns[lane], diagonals[:, lane].copy(), inverses[:, lane].copy()
            errors[0, lane], extra = _inverse_bound(rule[1], whole, *lane_arrays)
            errors[1, lane] += extra
        errors[0, lane] *= np.sqrt(p)


@reordering_kernel
def _finish(
    columns: Array, solution: Array, mean: float, gain: float, rows: float, weights: Array
) -> float:
    """Fill `weights` with the coefficients on Z. Return the error term that grows with them."""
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
    results: tuple[Array, Array, Array],
) -> None:
    """Fit every fold of every permutation, and predict its test rows.

    `results` receives the predictions [permutations, outputs, m], their error bounds in roundings
    [permutations, folds, outputs] and, unless that array is empty, the coefficients on Z
    [permutations, folds, outputs, p + 1]. `folds` is the test rows (uint32[permutations, m]) and
    their bounds. `targets` is a tuple of:

    - the weighted targets at the test rows, shaped as the predictions;
    - the weighted Z'y over all rows, [permutations, folds or 1, outputs, p + 1];
    - each output's norm;
    - the two fields of a `ProductSummationError`.
    """
    Z, (rows, bounds), (tested, totals, norms, by_solution, by_target) = design[0], folds, targets
    predicted, error_bound, coefficients = results
    n, p, n_folds = len(Z), Z.shape[1] - 1, bounds.shape[1] - 1
    space, columns = np.zeros((p + 2, p, LANES)), np.empty((LANES, 6, p))
    errors, means, vector = np.empty((3, LANES)), np.empty(LANES), np.empty(p + 1)
    for first in range(0, len(rows) * n_folds, LANES):
        _prepare(rule, design, outside, weights, folds, first, space, columns, errors)
        lanes = min(LANES, len(rows) * n_folds - first)
        for output in range(len(norms)):
            for lane in range(lanes):
                perm, fold = divmod(first + lane, n_folds)
                start, stop = bounds[perm, fold], bounds[perm, fold + 1]
                test, values = rows[perm, start:stop], tested[perm, output, start:stop]
                total = totals[perm, fold if totals.shape[1] > 1 else 0, output]
                _training_sums(Z, test, values, total, vector)
                means[lane] = vector[p] / errors[2, lane] if rule[2] else 0.0
                for j in range(p):
                    centred = vector[j] - columns[lane, ORIGIN, j] * vector[p]
                    space[p + 1, j, lane] = centred * columns[lane, KEPT, j]
            solve(space, p + 1)
            for lane in range(lanes):
                perm, fold = divmod(first + lane, n_folds)
                start, stop = bounds[perm, fold], bounds[perm, fold + 1]
                gain, solution, size = errors[0, lane], space[p + 1, :, lane], n * (stop - start)
                error = (by_target * gain + errors[1, lane]) * norms[output]
                gain *= by_solution
                error += _finish(columns[lane], solution, means[lane], gain, size, vector)
                error_bound[perm, fold, output] = error
                out = predicted[perm, output, start:stop]
                _predict(Z, rows[perm, start:stop], vector, out)
                for j in range(p + 1 if coefficients.size else 0):
                    coefficients[perm, fold, output, j] = vector[j]
