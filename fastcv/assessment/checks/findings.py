"""The results of checking splits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fastcv.assessment.display import Block, Bullets, Shown, Table, counted
from fastcv.rendering import plain

MOST_EXAMPLES = 5


@dataclass(frozen=True)
class Finding:
    """One thing that `check_splits` or a report found.

    Attributes
    ----------
    kind : str
        "shared_rows", "shared_groups", "identical_rows", "future_in_training",
        "overlapping_labels", "empty_folds", "lopsided_folds", "absent_classes" or "similar_groups".
        A report adds "leaky_feature", "undefined_scores", "pooling_bias" and "inner_folds".
    severity : {"problem", "note"}
        A note may be due to chance or be intended, so it does not fail the check.
    count : int
        The number of rows, groups, classes or folds that `message` refers to.
    folds : tuple of int
        The indices of the affected folds, from 0.
    examples : tuple
        A few of the affected rows, groups, classes or folds.
    message, remedy : str
        What was found, and what to do about it.
    """

    kind: str
    severity: str
    count: int
    folds: tuple[int, ...]
    examples: tuple[Any, ...]
    message: str
    remedy: str

    def __str__(self) -> str:
        examples = f" For example: {', '.join(map(repr, self.examples))}." * bool(self.examples)
        return plain(f"{self.severity.capitalize()}: {self.message}{examples} {self.remedy}")


def finding_of(
    kind: str, severity: str, items: Sequence[Any], folds: Iterable[int], message: str, remedy: str
) -> Finding:
    """Return a finding that counts the affected `items`, and has the first few as examples."""
    examples = tuple(items[:MOST_EXAMPLES])
    return Finding(kind, severity, len(items), tuple(folds), examples, message, remedy)


@dataclass(frozen=True, repr=False)
class SplitCheck(Shown):
    """The result of `check_splits`. Its truth value is `ok`.

    Attributes
    ----------
    findings : list of Finding
        Everything that was found, with problems before notes.
    n_folds : int
        The number of folds.
    checked : tuple of str
        What was checked: "rows" and "sizes", and where they apply "groups", "time",
        "label windows" and "classes".
    """

    findings: list[Finding]
    n_folds: int
    checked: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether no finding is a problem."""
        return all(finding.severity == "note" for finding in self.findings)

    @property
    def table(self) -> Table:
        """A row for each finding."""
        names = "kind", "severity", "count", "message", "remedy"
        return Table({name: [getattr(found, name) for found in self.findings] for name in names})

    def _with(self, findings: Iterable[Finding]) -> "SplitCheck":
        both = sorted([*self.findings, *findings], key=lambda finding: finding.severity == "note")
        return replace(self, findings=both)

    def __bool__(self) -> bool:
        return self.ok

    def raise_if_failed(self) -> None:
        """Raise a ValueError with the findings, unless the splits are `ok`."""
        if not self.ok:
            raise ValueError(str(self))

    def _blocks(self) -> Iterator[Block]:
        problems = sum(finding.severity == "problem" for finding in self.findings)
        verdict = counted(problems, "problem") if problems else "no problem"
        yield f"Checked {', '.join(self.checked)} in {counted(self.n_folds, 'fold')}: {verdict}."
        if self.findings:
            yield Bullets(map(str, self.findings))
