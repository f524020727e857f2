"""Permutation tests: scikit-learn's own, and those that are valid for grouped data."""

from fastcv.naming import publish
from fastcv.permutation.map_result import Cluster, PermutationMap
from fastcv.permutation.maps import permutation_map
from fastcv.permutation.results import PermutationTest
from fastcv.permutation.score import permutation_test_score
from fastcv.permutation.single import permutation_test

__all__ = [
    "Cluster",
    "PermutationMap",
    "PermutationTest",
    "permutation_map",
    "permutation_test",
    "permutation_test_score",
]

publish(globals())
