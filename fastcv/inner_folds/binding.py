"""Put traced splitters into a clone for one fit, and decide which can follow the outer folds."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone

from fastcv.data.folds import count_rows, take_rows
from fastcv.inner_folds.rows import KnownRows
from fastcv.inner_folds.slots import Slot, find_slots
from fastcv.inner_folds.structure import Structure
from fastcv.inner_folds.traced import TracedSplitter
from fastcv.splitters.resolve import wants_groups

Result = TypeVar("Result")


class Unfollowed(NamedTuple):
    """An inner `cv` that cannot follow the outer folds and so is used as given, with the cause.

    `is_deliberate` is true if that `cv` takes groups itself.
    """

    name: str
    cause: str
    is_deliberate: bool

    def __str__(self) -> str:
        return (
            f"The inner folds of {self.name} cannot follow the groups or the times, so they are as "
            f"given: {self.cause.rstrip('.')}."
        )


@dataclass(frozen=True)
class InnerFolds:
    """The settings for every `cv` inside an estimator.

    If `structure.is_study`, each `cv` follows the `structure`, except those in `unfollowed`, which
    is keyed by index in the result of `find_slots`. A `cv` that does not follow it keeps its own
    folds, and is given the groups if it needs them. If `is_strict`, an inner search raises the
    error of a candidate that fails.
    """

    structure: Structure
    unfollowed: dict[int, Unfollowed] = field(default_factory=dict)
    is_strict: bool = False

    @classmethod
    def for_groups(cls, groups: Any, *estimators: Any) -> "InnerFolds | None":
        """Only pass the groups on, as the drop-in replacements for scikit-learn's API do.

        The result is None if no inner splitter needs groups.
        """
        if groups is None:
            return None
        return cls(Structure(groups)).if_needed_by(estimators)

    def if_needed_by(self, estimator: Any) -> "InnerFolds | None":
        """Return self, or None if there is nothing to bind, so a solver may replace the fits."""
        return self if self.is_strict or self._needing(_slots_of(estimator)) else None

    def changes_folds_of(self, estimator: Any) -> bool:
        """Whether some `cv` that does not take groups is made to follow the outer folds."""
        return any(not wants_groups(slot.cv) for slot in self._needing(_slots_of(estimator)))

    def study_for_sole_cv(self, estimator: Any) -> Structure | None:
        """Any constraints on the estimator's one `cv`. Raise a ValueError if it has more."""
        if len(_slots_of(estimator)) != 1:
            raise ValueError("More than one cv inside the estimator may need the groups or times.")
        return self.structure if self._follows(0) else None

    @contextmanager
    def bound(self, estimator: Any, y: Any, train: Any = None) -> Iterator[None]:
        """Prepare a clone to be fitted on the `train` rows, or on all rows if `train` is None."""
        structure, slots = self.structure, _slots_of(estimator)
        n_rows = count_rows(structure.time if structure.groups is None else structure.groups)
        rows = np.arange(n_rows)[slice(None) if train is None else np.asarray(train)]
        targets = None if y is None else take_rows(y, rows)
        known = KnownRows(structure.take(rows), len(rows), targets)
        needing = self._needing(slots)
        with ExitStack() as undo:
            for place, slot in enumerate(slots):
                has_inner = not needing.isdisjoint(slot.below)
                if slot in needing or has_inner:
                    study = structure if self._follows(place) else None
                    splitter = TracedSplitter(slot, known, study, has_inner=has_inner)
                    slot.put(splitter)
                    undo.callback(slot.put, slot.cv)
                    undo.callback(splitter.release)
                if self.is_strict and slot.is_in_a_search:
                    undo.callback(setattr, slot.holder, "error_score", slot.holder.error_score)
                    slot.holder.error_score = "raise"
            yield

    def _follows(self, place: int) -> bool:
        return self.structure.is_study and place not in self.unfollowed

    def _needing(self, slots: list[Slot]) -> set[Slot]:
        return {slot for i, slot in enumerate(slots) if self._follows(i) or wants_groups(slot.cv)}


def follow_study(
    estimator: Any, structure: Structure, attempt: Callable[[InnerFolds | None], Result]
) -> tuple[Result, InnerFolds]:
    """Call `attempt` with as many inner `cv`s as possible following the outer folds.

    The parameters do not show whether a `cv` can follow them. Stacking needs every row to be tested
    once, which time-ordered folds never do, and a user's class may accept only an integer. So if
    the attempt fails, it is repeated with no `cv` following, and then with each one added in turn.
    An inner search would hide such a failure by choosing another candidate, so it is first set to
    raise errors.
    """
    slots = _slots_of(estimator) if structure.is_study else []
    if any(slot.below and slot.is_in_a_search for slot in slots):
        with suppress(Exception):  # Some candidate fails on any folds.
            return _follow(estimator, InnerFolds(structure, is_strict=True), attempt)
    return _follow(estimator, InnerFolds(structure), attempt)


def _follow(
    estimator: Any, start: InnerFolds, attempt: Callable[[InnerFolds | None], Result]
) -> tuple[Result, InnerFolds]:
    """Make the attempts of `follow_study`, with the structure and the strictness of `start`."""
    slots = _slots_of(estimator) if start.structure.is_study else []

    def without(causes: dict[int, str]) -> tuple[Result, InnerFolds]:
        unfollowed = {
            place: Unfollowed(slots[place].name, cause, wants_groups(slots[place].cv))
            for place, cause in sorted(causes.items())
        }
        inner = replace(start, unfollowed=unfollowed)
        result = attempt(inner.if_needed_by(estimator) if slots else None)
        return result, replace(inner, is_strict=False)

    causes = {place: slot.obstacle for place, slot in enumerate(slots) if slot.obstacle}
    places = [place for place in range(len(slots)) if place not in causes]
    try:
        return without(causes)
    except Exception as error:
        if not places:
            raise
        causes |= dict.fromkeys(places, _last_line(error))
        try:
            found = without(causes)
        except Exception:
            raise error from error.__cause__
    for place in places if len(places) > 1 else ():
        del causes[place]
        try:
            found = without(causes)
        except Exception as error:
            causes[place] = _last_line(error)
            unfollowed = found[1].unfollowed
            unfollowed[place] = unfollowed[place]._replace(cause=causes[place])
    return found


def with_folds_by_row(estimator: Any) -> Any:
    """Return a clone in which each inner splitter that needs groups is replaced by an integer."""
    cloned = clone(estimator)
    for slot in _slots_of(cloned):
        if wants_groups(slot.cv):
            slot.put(max(2, getattr(slot.cv, "n_splits", 5)))
    return cloned


def _slots_of(estimator: Any) -> list[Slot]:
    """Return the estimator's slots, except those that an enclosing evaluation has already bound."""
    return [slot for slot in find_slots(estimator) if not isinstance(slot.cv, TracedSplitter)]


def _last_line(error: Exception) -> str:
    """Return the last line of the message, since a search's error quotes whole tracebacks."""
    return (str(error).strip() or repr(error)).splitlines()[-1]
