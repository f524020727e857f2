"""A short run of the search that bench/agreement.py makes at length."""

from collections import Counter

import pytest
from hypothesis import given, settings

from tests.differential.cases import cases
from tests.differential.verdicts import judge

# For each kind of call, the least share that must reach a solver. The others compare scikit-learn
# with itself, or raise on both sides. These are about half of the usual shares, since Hypothesis
# draws other calls whenever a constant in the source changes.
KINDS = {
    "awkward": ({}, 0.3),
    "hostile": ({"hostile": True}, 0.08),
    "invalid candidates": ({"brief": True, "twist": "invalid_candidates"}, 0.3),
    "unseeded": ({"twist": "unseeded"}, 0.3),
    "sparse": ({"twist": "sparse_features"}, 0.08),
    "repeated rows": ({"twist": "repeated_rows"}, 0.3),
    "float32": ({"twist": "narrow_floats"}, 0.2),
    "other entry points": ({"brief": True, "twist": "other_entry_point"}, 0.25),
    "warnings as errors": ({"twist": "warnings_as_errors"}, 0.25),
}


@pytest.mark.parametrize("kind", KINDS)
def test_any_call(kind):
    (options, least_share), routes = KINDS[kind], Counter()

    @settings(max_examples=5 * settings.default.max_examples)
    @given(cases(**options))
    def agree(case):
        routes[judge(case).kind] += 1

    agree()
    assert routes["solver"] >= least_share * routes.total(), routes
