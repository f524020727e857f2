"""Score an estimator on folds, candidates or permutations: `plan` the fits, then `execute` them."""

from fastcv.engine.explain import explain
from fastcv.engine.plan import Explanation
from fastcv.naming import publish

__all__ = ["Explanation", "explain"]

publish(globals())
