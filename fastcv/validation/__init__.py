"""The public evaluations. Each describes its job, calls the engine and shapes the result."""

from fastcv.validation.permutation import permutation_test_score

__all__ = ["permutation_test_score"]
