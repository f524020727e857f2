"""Spread refits over joblib's workers."""

from collections.abc import Iterator
from contextvars import copy_context
from dataclasses import replace
from typing import Any

import joblib
import sklearn
from sklearn.utils.parallel import Parallel, delayed

from fastcv.config import config_context, get_config
from fastcv.engine.refit import Refitter
from fastcv.rowsets import Block


def refit_blocks(
    refitter: Refitter, blocks: Iterator[Block], n_jobs: int | None, verbose: int = 0
) -> Iterator[list[Any]]:
    """Yield each block's scores, in order. Blocks are taken only as workers need them."""
    if joblib.effective_n_jobs(n_jobs) == 1:
        yield from map(refitter.score, blocks)
        return
    job, settings = refitter.job, get_config()
    # X and y travel as arguments of their own: joblib memory-maps or scatters those once.
    bare = replace(refitter, job=replace(job, X=None, y=None))
    tasks = (
        delayed(_score)(bare, job.X, job.y, block, settings) for block in _in_this_context(blocks)
    )
    streams = joblib.parallel.get_active_backend()[0].supports_return_generator
    return_as = "generator" if streams else "list"
    yield from Parallel(n_jobs, verbose=verbose, batch_size=1, return_as=return_as)(tasks)


def _score(bare: Refitter, X: Any, y: Any, block: Block, settings: dict[str, Any]) -> list[Any]:
    with config_context(**settings):
        return replace(bare, job=replace(bare.job, X=X, y=y)).score(block)


def _in_this_context(blocks: Iterator[Block]) -> Iterator[Block]:
    """joblib takes tasks from a thread of its own, which has none of the caller's settings."""
    context, settings = copy_context(), sklearn.get_config()

    def take() -> Block | None:
        with sklearn.config_context(**settings):
            return context.run(next, blocks, None)

    return iter(take, None)
