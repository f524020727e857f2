"""Which rows or groups may exchange labels, and the permutations that result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import log

import numpy as np
from scipy.special import gammaln

import fastcv_kernels as kernels
from fastcv.data.labels import Labels, crosstab
from fastcv.engine.permutations import Permutations, Source
from fastcv_kernels import Array
from fastcv_kernels.splitting.arrangements import step_through


@dataclass(frozen=True)
class Exchange:
    """Units exchange their `labels` within each of the `segments`, or freely if that is None.

    The units are the rows, unless `groups` says which unit each row belongs to.
    """

    labels: Labels
    segments: Labels | None = None
    groups: Labels | None = None
    compiled: bool = False

    def count(self, most: int) -> int | None:
        """Count the distinct permutations, or return None if there are more than `most`.

        The count includes the observed labels.
        """
        sizes, repeats = np.array([len(self.labels.slots)]), self.labels.counts
        if self.segments is not None:
            sizes = self.segments.counts
            repeats = crosstab(self.segments, self.labels, compiled=False).counts
        if gammaln(sizes + 1.0).sum() - gammaln(repeats + 1.0).sum() > log(most) + 1:
            return None
        # Build the multinomial coefficient unit by unit: multiply by the unit's position in its
        # segment, and divide by its position among the units with the same label.
        total, (_, bounds, codes) = 1, self._movable
        for segment in np.split(codes, bounds[1:-1]):
            counts = np.sort(np.unique(segment, return_counts=True)[1]).tolist()
            placed = counts.pop() if counts else 0
            for nth in (nth for count in counts for nth in range(1, count + 1)):
                placed += 1
                total = total * placed // nth
        return total if total <= most else None

    def drawn(self, seed: int) -> Source:
        """Return a source of random permutations."""
        rng, n_units = np.random.RandomState(seed), len(self.labels.slots)
        return self.by_row(Permutations(n_units, self.segments, rng, compiled=self.compiled))

    def listed(self) -> Source:
        """Return a source of every distinct permutation, ending with the observed labels."""
        return self.by_row(_Listed(self))

    @property
    def units(self) -> Array:
        """One row of each unit."""
        return (
            np.arange(len(self.labels.slots)) if self.groups is None else self.groups.first_rows()
        )

    @property
    def reach(self) -> Array:
        """A code for each unit. A label never leaves the units that share one."""
        codes = None if self.segments is None else self.segments.codes()
        return np.zeros(len(self.labels.slots), np.int32) if codes is None else codes

    def swaps(self) -> tuple[Array, Array]:
        """The `moves` of `kernels.conditional.walk` that lead to every permutation."""
        codes = Exchange(self.labels, self.segments).reach
        members = np.argsort(codes, kind="stable")
        return members, _runs(np.arange(len(members)), np.ones(len(members), int), codes[members])

    @cached_property
    def _movable(self) -> tuple[Array, Array, Array]:
        """The units of the segments with several labels, the segment bounds, and the labels."""
        codes = self.labels.codes()
        if self.segments is None:
            return np.arange(len(codes)), np.array([0, len(codes)]), codes
        is_mixed = has_several_labels(self.segments, self.labels)
        units = self.segments.sorted_rows()[is_mixed.repeat(self.segments.counts)]
        return units, np.cumsum([0, *self.segments.counts[is_mixed]], dtype=np.int64), codes[units]

    def by_row(self, source: Source) -> Source:
        """Turn a source of the units' permutations into one of the rows'."""
        return source if self.groups is None else _OfGroups(source, self.groups)


@dataclass(frozen=True, kw_only=True)
class FamilyExchange(Exchange):
    """Rows exchange labels within their families, which are the `segments`. Then whole families do.

    The units of `between` are the families, each labelled by the set of its rows' labels. Its
    segments hold families of equal size.
    """

    segments: Labels
    between: Exchange

    def count(self, most: int) -> int | None:
        inside, across = super().count(most), self.between.count(most)
        return inside * across if inside and across and inside * across <= most else None

    def drawn(self, seed: int) -> Source:
        across = self.between.drawn(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        return _OfFamilies(super().drawn(seed), across, self.segments, period=1)

    def listed(self) -> Source:
        period = super().count(2**62) or 2**62
        return _OfFamilies(super().listed(), self.between.listed(), self.segments, period)

    @property
    def reach(self) -> Array:
        return self.segments.spread(self.between.reach)

    def swaps(self) -> tuple[Array, Array]:
        members, inside = super().swaps()
        sizes, order = self.segments.counts, np.argsort(self.between.reach, kind="stable")
        across = _runs((sizes.cumsum() - sizes)[order], sizes[order], self.between.reach[order])
        across[:, 2] += len(inside)
        return members, np.vstack([inside, across])


def _runs(starts: Array, lengths: Array, codes: Array) -> Array:
    """Runs that swap with those of the same code. The codes must be sorted."""
    firsts, ends = codes.searchsorted(codes), codes.searchsorted(codes, "right")
    return np.column_stack([starts, lengths, firsts, ends - firsts]).astype(np.int64)


def has_several_labels(segments: Labels, labels: Labels) -> Array:
    """Return a mask of the segments, such as groups or blocks, in which the labels vary."""
    return np.diff(crosstab(segments, labels, compiled=False).starts) > 1


class _Listed:
    """Lists every distinct permutation of an exchange, a batch at a time."""

    rng = None

    def __init__(self, exchange: Exchange) -> None:
        units, bounds, codes = exchange._movable
        self._n_units, self._units = len(exchange.labels.slots), units
        step = kernels.runnable(step_through, compiled=exchange.compiled)
        self._step = partial(step, codes.copy(), units.astype(np.uint32), bounds)

    def draw(self, count: int) -> Callable[[], Array]:
        self._step(donors := np.empty((count, len(self._units)), np.uint32))

        def finish() -> Array:
            y_index = np.tile(np.arange(self._n_units, dtype=np.uint32), (count, 1))
            y_index[:, self._units] = donors
            return y_index

        return finish


class _OfGroups:
    """Expands a permutation of groups to rows.

    Every row of a group takes the target of the first row of the group that its label comes from.
    """

    def __init__(self, source: Source, groups: Labels) -> None:
        self.rng, self._source = source.rng, source
        self._firsts, self._of_row = groups.first_rows().astype(np.uint32), groups.codes()

    def draw(self, count: int) -> Callable[[], Array]:
        finish = self._source.draw(count)
        return lambda: self._firsts.take(finish()).take(self._of_row, axis=1)


class _OfFamilies:
    """Gives each family the shuffled labels of another.

    The exchange `across` the families moves on once in every `period` permutations.
    """

    def __init__(self, inside: Source, across: Source, families: Labels, period: int) -> None:
        self.rng, self._inside, self._across, self._period = inside.rng, inside, across, period
        self._members, self._family = families.sorted_rows(), families.codes()
        self._starts = families.counts.cumsum() - families.counts
        self._ranks = np.argsort(self._members) - self._starts[self._family]
        self._n_drawn, self._latest = 0, np.zeros((1, families.n_labels), np.uint32)

    def draw(self, count: int) -> Callable[[], Array]:
        moves = (np.arange(self._n_drawn, self._n_drawn + count) % self._period == 0).cumsum()
        drawn = [self._across.draw(int(moves[-1]))()] if moves[-1] else []
        donors, finish = np.vstack([self._latest, *drawn])[moves], self._inside.draw(count)
        self._n_drawn, self._latest = self._n_drawn + count, donors[-1:]

        def by_row() -> Array:
            rows = self._members[self._starts[donors][:, self._family] + self._ranks]
            return np.ascontiguousarray(np.take_along_axis(finish(), rows, axis=1))

        return by_row
