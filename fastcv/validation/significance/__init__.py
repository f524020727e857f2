"""Permutation tests that are valid for grouped data."""

from fastcv.validation.significance.maps import permutation_map
from fastcv.validation.significance.results import PermutationMap, PermutationTest
from fastcv.validation.significance.single import permutation_test

__all__ = ["PermutationMap", "PermutationTest", "permutation_map", "permutation_test"]
