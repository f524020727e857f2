"""List the distinct arrangements of some labels. Plain Python: see `runnable`."""

from fastcv_kernels import Array


def step_through(codes: Array, donors: Array, bounds: Array, out: Array) -> None:
    """Fill each row of out (uint32[count, n]) with `donors` after one more step.

    A step gives the first segment of `codes` its next arrangement in dictionary order. After its
    last comes its first, and the next segment steps too, as on an odometer. So the steps visit
    every arrangement once before they return. `donors` moves along with `codes`.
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
