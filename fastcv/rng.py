"""Leave random generators where scikit-learn would, both after kernels and after probe fits."""

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

import fastcv_kernels as kernels
from fastcv._compat.scorers import PassthroughScorer, named_scorers, scorer_parts
from fastcv_kernels import Array

# scikit-learn draws a seed as an integer below this.
SEED_LIMIT = 2**31 - 1
_SEEDS_AT_ONCE = 2**20
_private = threading.local()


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
    """Something that changes with every draw from NumPy's global generator, or from Python's."""
    return _comparable(np.random.get_state(legacy=False)), random.getstate()


def saved_draws() -> Callable[[], None]:
    """A function that puts NumPy's and Python's global generators back to where they are now."""
    numpy_state, position = np.random.get_state(legacy=False), stream_position()

    def restore() -> None:
        if position != stream_position():
            np.random.set_state(numpy_state)
            random.setstate(position[1])

    return restore


@contextmanager
def draws_undone() -> Iterator[None]:
    """Undo the block's draws from NumPy's and Python's global generators."""
    restore = saved_draws()
    try:
        yield
    finally:
        restore()


def global_state(last: Any = None) -> Any:
    """The state of NumPy's global generator. To save memory, it may share its key with `last`."""
    state = check_random_state(None)._bit_generator.state
    if last and np.array_equal(key := last["state"].get("key", ()), state["state"].get("key")):
        state["state"]["key"] = key
    return state


def set_global_state(state: Any) -> None:
    """None leaves the generator as it is."""
    if state is not None:
        check_random_state(None)._bit_generator.state = state


@contextmanager
def starting_from(state: Any) -> Iterator[None]:
    """Put NumPy's global generator in this state for the block, unless it is None."""
    with nullcontext() if state is None else draws_undone():
        set_global_state(state)
        yield


def private_generator(start: Any) -> Any:
    """A `RandomState` at a seed or a `global_state`. It serves until this thread asks again.

    Making a new one takes as long as growing a small tree.
    """
    name = "MT19937" if is_seed(start) else start["bit_generator"]
    if name not in vars(_private):
        setattr(_private, name, np.random.RandomState(getattr(np.random, name)(0)))
    rng = getattr(_private, name)
    if is_seed(start):
        rng.seed(start)
    else:
        rng._bit_generator.state = start
    return rng


def draw_seeds(count: int) -> None:
    """Move NumPy's global generator on as `count` fits of libsvm do, which each draw a seed."""
    for done in range(0, count, _SEEDS_AT_ONCE):
        np.random.randint(SEED_LIMIT, size=min(_SEEDS_AT_ONCE, count - done))


def _comparable(state: Any) -> Any:
    if isinstance(state, dict):
        return tuple(map(_comparable, state.values()))
    return state.tobytes() if isinstance(state, np.ndarray) else state


def is_seed(random_state: Any) -> bool:
    """Whether each call starts a generator of its own, which nobody else can see."""
    return isinstance(random_state, int | np.integer)


def scorer_may_draw(scorer: Any) -> bool:
    """Whether scoring runs code that we know nothing of."""
    return not all(
        type(member) is PassthroughScorer
        or _is_from_a_library((scorer_parts(member) or [member])[0])
        for member in named_scorers(scorer).values()
    )


def seeds_of(estimator: Any) -> list[Any]:
    """Each `random_state` in it. `SVR` has one, always None, though it is no parameter."""
    members = members_of(estimator)
    seeds = [value for name, value in members.items() if name.endswith("random_state")]
    return seeds + [
        value.random_state
        for value in members.values()
        if isinstance(value, BaseEstimator) and hasattr(value, "random_state")
    ]


def may_draw(estimator: Any) -> bool:
    """Whether it has a seed that is no integer, or runs code that we know nothing of."""
    if not isinstance(estimator, BaseEstimator):
        return True
    return not all(map(is_seed, seeds_of(estimator))) or any(
        callable(getattr(value, "fit", value)) and not _is_from_a_library(value)
        for value in members_of(estimator).values()
    )


def members_of(estimator: Any) -> dict[str, Any]:
    """The estimator and all of its parameters, however deeply nested."""
    return {"": estimator, **(estimator.get_params() if hasattr(estimator, "get_params") else {})}


def _is_from_a_library(value: Any) -> bool:
    module = getattr(value, "__module__", None) or type(value).__module__
    return (
        module.partition(".")[0] in ("sklearn", "imblearn", "numpy", "builtins")
        or module == "fastcv.metrics.names"
    )
