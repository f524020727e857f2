"""Draw from a `RandomState` in a kernel, leaving it exactly where NumPy would have."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import fastcv_kernels as kernels
from fastcv_kernels import Array


def can_follow(rng: Any) -> bool:
    """Whether the kernels know this generator's stream: a plain `RandomState` on MT19937."""
    return type(rng) is np.random.RandomState and type(rng._bit_generator) is np.random.MT19937


@contextmanager
def borrowed_state(rng: Any) -> Iterator[Array]:
    """Lend the state of a generator that kernels can follow, and store it back afterwards."""
    generator = rng._bit_generator
    with generator.lock:
        saved = generator.state
        state = np.empty(625, np.uint32)
        state[:-1], state[-1] = saved["state"]["key"], saved["state"]["pos"]
        yield state
        # NumPy reads the key item by item, which is several times faster from a list.
        saved["state"] = {"key": state[:-1].tolist(), "pos": int(state[-1])}
        generator.state = saved


def draw_swaps(rng: Any, bounds: Array, shuffles: int) -> Array:
    """Consume what shuffling each segment in turn would, `shuffles` times; return the swaps."""
    swaps = np.empty((shuffles, bounds[-1]), np.uint32)
    with borrowed_state(rng) as state:
        kernels.shuffle.draw_swaps(state, bounds, swaps)
    return swaps


def shuffle(rng: Any, values: Array, bounds: Array | None = None) -> None:
    """`rng.shuffle` on values (uint32[n]), or on each of its segments in turn."""
    bounds = np.array([0, len(values)]) if bounds is None else bounds
    kernels.shuffle.apply_swaps(draw_swaps(rng, bounds, 1)[0], bounds, values)


def stream_position() -> tuple[Any, ...]:
    """Something that changes with every draw from NumPy's global generator."""
    state = np.random.get_state(legacy=False)["state"]
    return tuple(np.asarray(value).tobytes() for value in state.values())
