"""The values of a boosted tree's leaves under the log loss."""

from fastcv_kernels import Array
from fastcv_kernels.jit import bare_kernel, int64
from fastcv_kernels.numerics.summation import pairwise_sum


@bare_kernel
def newton_steps(
    leaves: Array,
    truth: Array,
    residuals: Array,
    weights: Array,
    factor: float,
    space: tuple[Array, Array],
    out: Array,
) -> None:
    """out[leaf] = factor * mean(residual) / mean(p * (1 - p)), where p = truth - residual.

    The means are those of `np.average`, over the samples that have any weight. `leaves` is
    int32[m or more], and the other inputs are float64[m]. `space` is zeros int64[nodes + 1] and
    float64[3, m].
    """
    ends, terms = space
    for i in range(len(truth)):
        ends[leaves[i] + 1] += weights[i] != 0
    for leaf in range(len(out)):
        ends[leaf + 1] += ends[leaf]
    for i in range(len(truth)):
        if weights[i] != 0:
            at, share = ends[leaves[i]], truth[i] - residuals[i]
            terms[0, at], terms[1, at] = weights[i], residuals[i] * weights[i]
            terms[2, at] = share * (1 - share) * weights[i]
            ends[leaves[i]] += 1
    start = int64(0)
    for leaf in range(len(out)):
        if ends[leaf] > start:
            weight = pairwise_sum(terms[0], start, ends[leaf] - start)
            slope = pairwise_sum(terms[1], start, ends[leaf] - start) / weight * factor
            curvature = pairwise_sum(terms[2], start, ends[leaf] - start) / weight
            out[leaf] = 0.0 if abs(curvature) < 1e-150 else slope / curvature
        start = ends[leaf]
