"""List the distinct arrangements of some labels. Callers run this Python through `runnable`."""

from fastcv_kernels import Array


def step_through(codes: Array, donors: Array, bounds: Array, out: Array) -> None:
    """Step through the arrangements, and write `donors` to a row of `out` after each step.

    `out` is uint32[count, n]. A step moves the first segment of `codes` to its next arrangement in
    lexicographic order. After its last arrangement, a segment wraps round to its first, and the
    next segment steps too, as on an odometer. So the steps visit every arrangement once before they
    repeat. `donors` is reordered in the same way as `codes`.
    """
    for row in range(len(out)):
        for segment in range(len(bounds) - 1):
            start, last = bounds[segment], bounds[segment + 1] - 1
            tail = last
            while tail > start and codes[tail - 1] >= codes[tail]:
                tail -= 1
            for i in range((last - tail + 1) // 2):
                codes[tail + i], codes[last - i] = codes[last - i], codes[tail + i]
                donors[tail + i], donors[last - i] = donors[last - i], donors[tail + i]
            if tail > start:
                larger = tail
                while codes[larger] <= codes[tail - 1]:
                    larger += 1
                codes[tail - 1], codes[larger] = codes[larger], codes[tail - 1]
                donors[tail - 1], donors[larger] = donors[larger], donors[tail - 1]
                break
        for i in range(len(donors)):
            out[row, i] = donors[i]
