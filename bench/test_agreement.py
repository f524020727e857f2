"""A long search for calls whose answers differ from scikit-learn's."""

import pickle
from collections import Counter, defaultdict
from hashlib import sha256

from hypothesis import HealthCheck, Phase, given, seed, settings
from threadpoolctl import threadpool_limits

import fastcv
from tests.differential.cases import cases
from tests.differential.verdicts import judge

KINDS = "solver", "refit", "error", "disagreed"


def search(strategy, count, largest):
    """Count distinct cases by their verdict, and raise `largest` to the differences found."""
    kinds, seen = Counter(), set()

    @seed(0)
    @settings(
        max_examples=count,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def run(case):
        if (digest := sha256(pickle.dumps(case)).digest()) in seen:
            return
        seen.add(digest)
        try:
            verdict = judge(case)
        except AssertionError as error:
            kinds["disagreed"] += 1
            print(case.name, case.estimator, case.keywords, error, sep="\n")
        else:
            kinds[verdict.kind] += 1
            largest[verdict.tolerance] = max(largest[verdict.tolerance], verdict.difference)

    with fastcv.config_context(accelerate="always"), threadpool_limits(1):
        run()
    return kinds


def test_agreement(tables, size, toy):
    largest = defaultdict(float)
    found = {
        "Awkward data": search(cases(), size(6000), largest),
        "The same, with one thing wrong": search(cases(hostile=True), size(4000), largest),
        "Up to 420,000 rows": search(cases(tall=True), 2 if toy else 400, largest),
        "Grids with invalid candidates": search(
            cases(twist="invalid_candidates"), size(1000), largest
        ),
        "No seeds but the global one": search(cases(twist="unseeded"), size(1000), largest),
        "Sparse features": search(cases(twist="sparse_features"), size(1000), largest),
        "Repeated rows": search(cases(twist="repeated_rows"), size(1000), largest),
        "float32": search(cases(twist="narrow_floats"), size(2000), largest),
        "Warnings set to errors": search(cases(twist="warnings_as_errors"), size(1000), largest),
    }
    for name, kinds in found.items():
        tables.add_agreement(name, *(kinds[kind] for kind in KINDS))
    for tolerance, difference in sorted(largest.items()):
        tables.add_difference(tolerance, difference)
    assert not any(kinds["disagreed"] for kinds in found.values())
