"""Decide from `permute`, the groups and the blocks which rows or groups may exchange labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fastcv._compat.inputs import is_foreign_array, on_host
from fastcv.data.labels import Labels, encode
from fastcv.permutation.exchanges import Exchange, FamilyExchange
from fastcv.permutation.sizes import size_classes, without_telling_sizes
from fastcv_kernels import Array

SCHEMES = {
    "rows": "between rows",
    "within_groups": "within each group",
    "between_groups": "between whole groups",
    "within_and_between_groups": "within each group, and between whole groups of equal size",
}


@dataclass(frozen=True)
class Layout:
    """Each row's label, group and block."""

    labels: Labels
    groups: Labels | None
    blocks: Labels | None
    compiled: bool

    @classmethod
    def of(cls, y: Any, groups: Any, blocks: Any, *, compiled: bool) -> "Layout":
        y = y.toarray() if issparse(y) else y
        read = partial(read_labels, compiled=compiled)
        return cls(read(y, "y"), read(groups, "groups"), read(blocks, "blocks"), compiled)

    def scheme(self, permute: str) -> str:
        """Return the scheme that `permute` names, choosing one if it is "auto"."""
        if permute != "auto":
            return permute
        if self.groups is None:
            return "rows"
        is_mixed = self.groups.first_stray(self.labels) is not None
        return "within_groups" if is_mixed else "between_groups"

    def exchange(self, scheme: str, *, by_size: bool = True) -> Exchange:
        """Build the scheme's exchange. With `by_size`, groups stay within their `size_classes`."""
        if scheme == "rows":
            return Exchange(self.labels, self.blocks, compiled=self.compiled)
        option = f'permute="{scheme}"'
        if scheme == "within_groups":
            cells = self._groups_for(option)
            if self.blocks is not None:
                both = np.column_stack([cells.codes(), self.blocks.codes()])
                cells = encode(both, "groups", compiled=self.compiled)
            return Exchange(self.labels, cells, compiled=self.compiled)
        if scheme == "within_and_between_groups":
            return self._of_families(option)
        groups = self.uniform_groups(option)
        blocks = self._blocks_of(groups, option)
        labels = encode(self.labels.codes()[groups.first_rows()], "y", compiled=self.compiled)
        if by_size and not has_one_size(groups.counts, blocks):
            codes = np.zeros(groups.n_labels, np.int32) if blocks is None else blocks.codes()
            classes = size_classes(groups.counts, codes)
            codes = without_telling_sizes(classes, groups.counts, labels.codes())
            blocks = encode(codes, "blocks", compiled=self.compiled)
        return Exchange(labels, blocks, groups, self.compiled)

    def inside(self, cv_groups: Labels, permute: str) -> "Layout":
        """The layout with `cv_groups` as its blocks, if it has none and the two groupings nest."""
        if self.blocks is not None:
            return self
        if self.groups is None:
            return replace(self, blocks=cv_groups)
        holds_groups = self.groups.first_stray(cv_groups) is None
        lies_in_groups = cv_groups.first_stray(self.groups) is None
        moves_rows = self.scheme(permute) in ("rows", "within_groups")
        nests = moves_rows if lies_in_groups else holds_groups
        return replace(self, blocks=cv_groups) if nests else self

    def _of_families(self, option: str) -> FamilyExchange:
        families = self._groups_for(option)
        blocks, sizes = self._blocks_of(families, option), families.counts
        in_order = self.labels.codes()[np.lexsort((self.labels.codes(), families.codes()))]
        kinds: dict[bytes, int] = {}
        sets = (labels.tobytes() for labels in np.split(in_order, sizes.cumsum()[:-1]))
        labels = np.array([kinds.setdefault(labels, len(kinds)) for labels in sets])
        alike = sizes if blocks is None else np.column_stack([blocks.codes(), sizes])
        read = partial(encode, name="groups", compiled=self.compiled)
        between = Exchange(read(labels), read(alike), compiled=self.compiled)
        return FamilyExchange(
            self.labels, segments=families, compiled=self.compiled, between=between
        )

    def _blocks_of(self, groups: Labels, option: str) -> Labels | None:
        """Each group's block."""
        if self.blocks is None:
            return None
        _require_one(groups, self.blocks, f"{option} needs each group in one block", "blocks")
        return encode(self.blocks.codes()[groups.first_rows()], "blocks", compiled=self.compiled)

    def uniform_groups(self, option: str) -> Labels:
        """Return the groups, or raise if one has several labels. The error blames `option`."""
        groups = self._groups_for(option)
        _require_one(groups, self.labels, f"{option} needs one label a group", "values of y")
        return groups

    def _groups_for(self, option: str) -> Labels:
        if self.groups is None:
            raise ValueError(f"{option} needs groups, one label a row.")
        return self.groups


def read_labels(values: Any, name: str, *, compiled: bool) -> Any:
    """Encode labels in any container, unless they are None."""
    if values is None:
        return None
    return encode(on_host(values) if is_foreign_array(values) else values, name, compiled=compiled)


def has_one_size(sizes: Array, segments: Labels | None) -> bool:
    """Whether the groups of each segment all have the same number of rows."""
    firsts = sizes[0] if segments is None else segments.spread(sizes[segments.first_rows()])
    return bool(np.all(sizes == firsts))


def _require_one(groups: Labels, other: Labels, need: str, what: str) -> None:
    if (row := groups.first_stray(other)) is not None:
        first = groups.first_rows()[groups.codes()[row]]
        raise ValueError(
            f"{need}, but rows {first} and {row} are in the same group and have different {what}."
        )
