"""Grow trees on the kernel, and turn its nodes into scikit-learn's."""

from dataclasses import dataclass
from functools import partial
from math import ceil, isqrt
from numbers import Integral
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

import fastcv_kernels as kernels
from fastcv import threads
from fastcv._compat import trees as real
from fastcv.models.data import Data
from fastcv.models.solver import spans
from fastcv_kernels import Array
from fastcv_kernels.trees.records import (
    CLASS_BITS,
    COLUMN,
    ENTROPY,
    GINI,
    LIMITS,
    SQUARED_ERROR,
    WEIGHT_BITS,
)

CRITERIA = {"gini": GINI, "entropy": ENTROPY, "log_loss": ENTROPY, "squared_error": SQUARED_ERROR}
UNLIMITED = 2**31 - 1
# X is read in blocks of about this many values.
_BLOCK = 2**16


def ranked(data: Data) -> tuple[Array, Array, Array]:
    """The ranks of X in float32, which serve every tree of every fit."""
    return data.keep(ranked, partial(_rank, data.X))


def _rank(X: Array) -> tuple[Array, Array, Array]:
    n_rows, n_features = X.shape
    ranks = np.empty((n_features, n_rows), np.int32)
    values, columns = np.empty((n_features, n_rows + 1), np.float32), np.empty(n_features, COLUMN)
    columns["first"] = np.arange(n_features) * (n_rows + 1)

    def rank_block(block: range) -> None:
        some = slice(block.start, block.stop)
        table = np.array(X[:, some].T, np.float32, order="C")
        kernels.column_ranks.rank(table, table.argsort(), ranks[some], values[some], columns[some])

    blocks = spans(n_features, _BLOCK // n_rows + 1)
    threads.drain(rank_block, blocks, len(blocks))
    return ranks, values, columns


@dataclass
class Sample:
    """The data of one fit.

    Attributes
    ----------
    rows, asked : uint32
        The rows of X to train on, and those to predict.
    asked_table : float32[asked, features]
    targets : float64[rows]
        Their targets, or the codes of their classes.
    draws : dict
        Bootstrap draws that other fits may share.
    """

    data: Data
    rows: Array
    targets: Array
    asked: Array
    draws: dict[Any, Any]

    def __post_init__(self) -> None:
        self.asked_table = np.empty((len(self.asked), self.data.X.shape[1]), np.float32)
        for block in spans(len(self.asked), _BLOCK // self.data.X.shape[1] + 1):
            some = slice(block.start, block.stop)
            self.asked_table[some] = self.data.X[self.asked[some]]

    @property
    def weights(self) -> Array | None:
        return None if self.data.weight is None else self.data.weight[self.rows]


def features_per_split(max_features: Any, n_features: int) -> int:
    if max_features is None or isinstance(max_features, Integral):
        return min(int(max_features or n_features), n_features)
    named = {"sqrt": isqrt(n_features), "log2": n_features.bit_length() - 1}
    return max(1, named[max_features] if max_features in named else int(max_features * n_features))


def sizes_of(estimator: Any, n_samples: int) -> tuple[int, int, int]:
    """The greatest depth, the fewest samples that a node needs to be split, and those of a leaf."""
    min_split, min_leaf = (
        int(size) if isinstance(size, Integral) else ceil(size * n_samples)
        for size in (estimator.min_samples_split, estimator.min_samples_leaf)
    )
    sizes = estimator.max_depth or UNLIMITED, max(min_split, 2 * min_leaf), min_leaf
    return tuple(min(int(size), UNLIMITED) for size in sizes)  # type: ignore[return-value]


def are_counts(weights: Array) -> bool:
    """Whether all sums of these weights are exact, even in float32."""
    return bool(weights.sum() < 2**WEIGHT_BITS and (weights == np.rint(weights)).all())


class Grown(NamedTuple):
    """Some trees' predictions [trees, channels, asked], and their extents as `grow` gives them."""

    values: Array
    extents: Array


class Grower:
    """Grows trees under an estimator's limits, and keeps the last one. It serves one thread."""

    def __init__(self, estimator: Any, sample: Sample, criterion: str, *, has_counts: bool) -> None:
        self._sample, self._ranked = sample, ranked(sample.data)
        self._least_share = estimator.min_weight_fraction_leaf
        n_rows, n_features = sample.data.X.shape
        n_classes = 0 if criterion == "squared_error" else sample.data.targets.n_classes
        max_depth, min_split, min_leaf = sizes_of(estimator, len(sample.rows))
        splitter = getattr(getattr(estimator, "estimator", estimator), "splitter", "best")
        limits = {
            "criterion": CRITERIA[criterion],
            "is_random": splitter == "random",
            "is_ordered": not (has_counts and 0 < n_classes <= 2**CLASS_BITS),
            "n_rows": n_rows,
            "n_features": n_features,
            "n_channels": n_classes or 1,
            "max_features": features_per_split(estimator.max_features, n_features),
            "max_depth": max_depth,
            "min_split": min_split,
            "min_leaf": min_leaf,
            "max_leaves": min(int(estimator.max_leaf_nodes or 0), UNLIMITED),
            "min_decrease": estimator.min_impurity_decrease,
        }
        self._limits = np.array([tuple(map(limits.get, LIMITS.names or ()))], LIMITS)[0]
        self._space = kernels.growth.scratch(SimpleNamespace(**limits), len(sample.rows))
        self._shape, self._n_nodes = (n_classes or 1, len(sample.asked)), 0
        # Where the last tree sends each asked row.
        self.leaves = np.empty(len(sample.asked), np.int32)

    def grow(self, seeds: Array, weights: Array, targets: Array) -> Grown:
        """One tree for each seed. `weights` is float64[trees or 1, samples]."""
        out = Grown(np.empty((len(seeds), *self._shape)), np.empty((len(seeds), 2), np.int64))
        min_weights = (
            self._least_share * weights.sum(axis=1) if self._least_share else np.zeros(len(weights))
        )
        self._n_nodes = kernels.growth.grow(
            self._limits,
            self._ranked,
            (self._sample.rows, targets),
            (seeds, weights, min_weights),
            self._space,
            self._sample.asked_table,
            (*out, self.leaves),
        )
        return out

    @property
    def nodes(self) -> Array:
        return self._space[0][: self._n_nodes]

    @property
    def node_values(self) -> Array:
        """float64[nodes, channels]: each class's share of the weight, or the mean target."""
        return self._space[1][: self._n_nodes] / self.nodes["weight"][:, np.newaxis]  # type: ignore[no-any-return]

    def real_tree(self, values: Array) -> Any:
        """The last tree as scikit-learn's `Tree`, with these values of our nodes."""
        numbers = self.nodes["number"]
        order = numbers.argsort()[np.count_nonzero(numbers < 0) :]
        ours, theirs = self.nodes[order], np.zeros(len(order), real.NODE_DTYPE)
        is_split, left = ours["child"] != 0, ours["child"]
        theirs["left_child"] = np.where(is_split, numbers[left], -1)
        theirs["right_child"] = np.where(is_split, numbers[left + is_split], -1)
        theirs["feature"] = np.where(is_split, ours["feature"], -2)
        theirs["threshold"] = np.where(is_split, ours["threshold"], -2)
        theirs["impurity"], theirs["missing_go_to_left"] = ours["impurity"], ours["missing_left"]
        theirs["n_node_samples"] = ours["end"] - ours["start"]
        theirs["weighted_n_node_samples"] = ours["weight"]
        tree = real.Tree(self._sample.data.X.shape[1], np.array(self._shape[:1], np.intp), 1)
        state = {"max_depth": int(ours["depth"].max()), "node_count": len(order)}
        tree.__setstate__(state | {"nodes": theirs, "values": values[order, np.newaxis]})
        return tree
